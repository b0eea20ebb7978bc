"""`sofie_plugin` and `sofie_weights`, and how a weights file reaches a program."""

import re

import pytest

import sofiegen
from build_systems.bazel_workspace import IN_ONE_PROCESS, bazel8_only, config, work
from build_systems.projects import save_custom_operators, save_scaling_model
from support.tools import run

pytestmark = IN_ONE_PROCESS

# It prints the factor of each plug-in, whose paths start at its runfiles.
_HOST = """
#include <sofie/plugin.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  const char* const runfiles = getenv("RUNFILES_DIR");
  if (chdir("/") != 0) return 1;
  for (int k = 1; k < argc; ++k) {
    char path[SOFIE_LONGEST_PATH];
    sofie_library library;
    sofie_session* session;
    sofie_error* error;
    float x = 1, y = 0;
    const void* inputs[] = {&x};
    void* outputs[] = {&y};
    const size_t batch = 1;
    snprintf(path, sizeof path, runfiles ? "%s/%s" : "%s.runfiles/%s", runfiles ? runfiles : argv[0], argv[k]);
    if (!sofie_open_library(&library, path)) return puts(library.message), 1;
    if ((error = library.model->open(NULL, &session))) return puts(error->message), 1;
    if ((error = library.model->run(session, NULL, &batch, inputs, outputs, 0))) return puts(error->message), 1;
    printf("factor %g\\n", y);
  }
  return 0;
}
"""


def add_models(workspace, name, rules):
    """The packages jets and taus below this one, each with a model.onnx, which multiply by 2 and by 3."""
    for package, factor in (("jets", 2), ("taus", 3)):
        public = 'package(default_visibility = ["//visibility:public"])\n'
        train(workspace.add_package(f"{name}/{package}", public + rules.replace("PACKAGE", package)), factor)


def train(folder, factor):
    save_scaling_model(folder, factor)
    (folder / "scale.onnx").rename(folder / "model.onnx")


def add_host(workspace, name, plugins, rules=""):
    arguments = [f"$(rlocationpath {plugin})" for plugin in plugins]
    attributes = f'srcs = ["host.c"], args = {arguments}, data = {plugins}, deps = ["@rules_sofie//:any_session"]'
    folder = workspace.add_package(name, f'cc_test(name = "host", {attributes})\n{rules}')
    (folder / "host.c").write_text(_HOST)
    return folder


def check_every_start(workspace, target, expected, *arguments):
    assert expected in workspace.bazel("test", "--test_output=all", target)
    assert expected in workspace.bazel("run", target)
    assert run(workspace.output(target[2:].replace(":", "/")), *arguments, cwd="/") == expected


def test_each_packages_weights_come_with_its_plugin(workspace):
    add_models(workspace, "plugged", 'sofie_plugin(name = "model", src = "model.onnx", weights = "file")')
    folder = add_host(workspace, "plugged", ["//plugged/jets:model", "//plugged/taus:model"])
    paths = [f"_main/plugged/{package}/libmodel.so" for package in ("jets", "taus")]
    check_every_start(workspace, "//plugged:host", "factor 2\nfactor 3\n", *paths)

    train(folder / "jets", 5)
    assert work(workspace.spawns("//plugged/jets:model")) == [("SofieGenerate", "//plugged/jets:model")]
    assert run(workspace.output("plugged/host"), *paths) == "factor 5\nfactor 3\n"


def test_each_packages_weights_come_through_its_shared_library(workspace):
    """The program sees the model of taus. That of jets is a secret of its library."""
    rules = """
        sofie_model(
            name = "model", src = "model.onnx", namespace = "PACKAGE", weights = "file",
            copts = ["-fvisibility=hidden"],
        )
        cc_library(name = "user", srcs = glob(["*.cxx"], allow_empty = True), deps = [":model"])
        cc_shared_library(name = "PACKAGE", deps = [":user" if "PACKAGE" == "jets" else ":model"])
    """
    add_models(workspace, "shared", rules)
    libraries = 'deps = ["//shared/taus:model"], dynamic_deps = ["//shared/jets", "//shared/taus"]'
    folder = workspace.add_package("shared", f'cc_test(name = "main", srcs = ["main.cxx"], {libraries})')
    (folder / "jets/user.cxx").write_text("""
        #include "model.hxx"
        float jets_factor(const float* x) { return jets::Session().infer(x)[0]; }""")
    (folder / "main.cxx").write_text("""
        #include <cstdio>
        #include "model.hxx"
        float jets_factor(const float* x);
        int main() {
          const float one = 1;
          std::printf("factors %g %g\\n", jets_factor(&one), taus::Session().infer(&one)[0]);
        }""")
    check_every_start(workspace, "//shared:main", "factors 2 3\n")
    assert re.search(r" U taus::.*Session::Session\(", run("nm", "--demangle", workspace.output("shared/main")))

    train(folder / "jets", 5)
    assert work(workspace.spawns("//shared:main")) == [("SofieGenerate", "//shared/jets:model")]
    assert run(workspace.output("shared/main"), cwd="/") == "factors 5 3\n"


@pytest.mark.all
@bazel8_only
def test_a_fully_static_program_finds_its_weights(workspace):
    static = 'linkstatic = True, features = ["fully_static_link"]'
    rules = f'cc_binary(name = "static", srcs = ["main.cxx"], deps = [":scale"], {static})'
    save_scaling_model(workspace.add_program("static", 'weights = "file"', rules=rules), 6)
    workspace.bazel("build", "//static")
    assert run(workspace.output("static/static"), cwd="/") == "factor 6\n"
    assert "INTERP" not in run("readelf", "--segments", workspace.output("static/static"))


@bazel8_only
@pytest.mark.all
@pytest.mark.parametrize("backend", ["blas", "sycl", "cuda"])
def test_a_plugin_holds_its_custom_operators_on_every_back_end(workspace, backend):
    rules = """
        cc_library(name = "reco", srcs = ["reco.cxx"], hdrs = ["reco.hxx"])
        sofie_plugin(
            name = "scale", src = "scale.onnx", operators = "operators.toml", deps = [":reco"], weights = "file",
        )
    """
    save_custom_operators(add_host(workspace, "everywhere", [":scale"], rules))
    workspace.bazel("build", *config(backend), "//everywhere:all")
    plugin = workspace.output("everywhere/libscale.so")
    assert run("nm", "--dynamic", "--defined-only", "--format=just-symbols", plugin) == "sofie_plugin\n"
    assert "undefined symbol" not in run("ldd", "-r", plugin)
    # Only CUDA needs hardware.
    if backend != "cuda":
        assert run(workspace.output("everywhere/host"), "_main/everywhere/libscale.so") == "factor 30\n"


@bazel8_only
@pytest.mark.all
def test_weights_come_through_a_shared_library_on_a_device(workspace):
    rules = """
        cc_library(name = "user", srcs = ["main.cxx"], deps = [":scale"])
        cc_shared_library(name = "whole", deps = [":user", ":scale"])
        cc_binary(name = "thin", dynamic_deps = [":whole"])
    """
    save_scaling_model(workspace.add_program("device_weights", 'weights = "file"', rules=rules), 4)
    workspace.bazel("build", *config("sycl"), "//device_weights:thin")
    assert run(workspace.output("device_weights/thin"), cwd="/") == "factor 4\n"


@bazel8_only
def test_weights_alone_need_no_cxx_toolchain(workspace, tmp_path):
    rules = """
        sofie_model(name = "code", src = "scale.onnx", data = ["scale.data"])
        sofie_weights(name = "alone", src = "scale.onnx", data = ["scale.data"])
        platform(name = "without_a_compiler")
    """
    folder = workspace.add_package("alone", rules)
    save_scaling_model(folder, 7, external=True)
    flags = ["--platforms=//alone:without_a_compiler"]
    assert "No matching toolchains" in workspace.bazel("build", *flags, "//alone:code", succeeds=False)
    assert work(workspace.spawns(*flags, "//alone")) == [("SofieWeights", "//alone:alone")]
    expected = sofiegen.generate(folder / "scale.onnx", tmp_path, weights="file").weights
    assert workspace.output("alone/alone.safetensors").read_bytes() == expected.read_bytes()
    for backend in ("blas", "sycl", "cuda"):
        assert "Mnemonic: SofieWeights" in workspace.query("aquery", *config(backend), "//alone")
