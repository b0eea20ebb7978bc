"""`sofie_toolchain` and `sofie_model_variant`."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from build_systems.bazel_workspace import IN_ONE_PROCESS, WITH_OUR_TMP, bazel8_only, both_versions_in_ci, config, work
from build_systems.projects import (
    save_scaling_model,
    save_scaling_program,
    save_torchscript,
)
from support.tools import run, tool

pytestmark = IN_ONE_PROCESS

BLAS = Path("/usr/lib/x86_64-linux-gnu/blas/libblas.so.3").resolve()


def test_one_program_holds_a_model_for_two_back_ends_with_any_library_as_blas(workspace):
    folder = workspace.add_package(
        "both",
        """
        cc_import(name = "netlib", shared_library = "libblas.so.3")
        sofie_toolchain(name = "toolchain", backend = "blas", blas = ":netlib")
        sofie_model(name = "on_cpu", src = "tagger.onnx")
        sofie_model_variant(name = "on_blas", model = ":on_cpu", backend = "blas")
        sofie_model_test(name = "test", model = ":on_blas")
        cc_binary(name = "main", srcs = ["main.cxx"], deps = [":on_cpu", ":on_blas"])
        sofie_model_variant(name = "also_on_blas", model = ":on_cpu", backend = "blas")
        cc_shared_library(name = "shared", deps = [":on_blas", ":also_on_blas"])
        """,
    )
    shutil.copy(BLAS, folder / "libblas.so.3")
    shutil.copy(workspace.root / "tagger.onnx", folder)
    (folder / "main.cxx").write_text("""
        #include <cstdio>
        #include "on_blas.hxx"
        #include "on_cpu.hxx"
        int main() {
          const float jet[] = {80, 11, 7, 2.5f};
          std::printf("%.4f %.4f\\n", sofie::on_cpu::Session().infer(jet)[0], sofie::on_blas::Session().infer(jet)[0]);
        }""")
    assert "1 test passes" in workspace.bazel("test", "--extra_toolchains=//both:toolchain", "//both:all")
    assert run(workspace.output("both/main")) == "0.7654 0.7654\n"
    for binary in ("main", "libshared.so"):
        loaded = re.search(r"libblas.so.3 => (\S+)", run("ldd", workspace.output(f"both/{binary}")))[1]
        assert Path(loaded).samefile(folder / "libblas.so.3")
    assert "sgemm_" not in run("nm", *workspace.output("both").glob("libon_cpu*.lo"))


@pytest.mark.parametrize("backend", ["blas", "sycl"])
def test_a_missing_toolchain_says_what_to_declare(workspace, backend):
    output = workspace.bazel("build", f"--@rules_sofie//bazel:backend={backend}", "//:tagger", succeeds=False)
    assert f'sofie_toolchain(name = "{backend}", backend = "{backend}", ' in output
    assert "register_toolchains" in output


def test_a_toolchain_needs_what_its_back_end_uses_and_nothing_else(workspace):
    workspace.add_package(
        "wrong",
        """
        sofie_toolchain(name = "a", backend = "blas")
        sofie_toolchain(name = "b", backend = "cuda")
        sofie_toolchain(name = "c", backend = "cpu", blas = "//wrong:library")
        sofie_toolchain(name = "d", backend = "cpu", generator = ":library")
        cc_library(name = "library")
        """,
    )
    output = workspace.bazel("build", "-k", *(f"//wrong:{name}.definition" for name in "abcd"), succeeds=False)
    for message in ("needs `blas`", "needs `compiler`", "does not use `blas`", "library is not executable"):
        assert re.search(f"Error in fail: .*{message}", output)


def add_device_package(workspace, name):
    folder = workspace.add_package(
        name,
        """
        sofie_model(name = "cpu", src = "tagger.onnx")
        sofie_model_variant(name = "gpu", model = ":cpu", backend = "cuda")
        sofie_model_test(name = "test", model = ":gpu")
        cc_binary(name = "main", srcs = ["main.cxx"], deps = [":cpu", ":gpu"])
        sofie_toolchain(
            name = "toolchain", backend = "cuda", copts = ["-arch=sm_90", "-DSOFIE_CUBLAS"],
            linkopts = ["-L$(CUDA_LIB)", "-Xlinker=-rpath,$(CUDA_LIB)", "-l:libcublas.so.13"],
            compiler = "$(execpath :nvcc)", tools = [":nvcc"],
        )
        """,
    )
    shutil.copy(workspace.root / "tagger.onnx", folder)
    (folder / "nvcc").write_text(f'#!/bin/sh\nexec "{tool("cuda/bin/nvcc")}" "$@"\n')
    (folder / "nvcc").chmod(0o755)
    (folder / "main.cxx").write_text("""
        #include "gpu.hxx"
        #include "gpu_device.hxx"
        #include "cpu.hxx"
        int main() { return sofie::cpu::Session().isa() == sofie::gpu::Session().isa(); }""")


@both_versions_in_ci
def test_device_targets_stay_out_of_wildcards_without_a_toolchain(workspace):
    add_device_package(workspace, "no_device")
    spawns = workspace.spawns("--output_groups=headers", "//no_device:all")
    assert work(spawns) == [("SofieGenerate", "//no_device:cpu")]
    output = workspace.bazel("build", "//no_device:main", succeeds=False)
    assert "needs_a_registered_sofie_toolchain_for_cuda" in output


def test_device_targets_join_wildcards_with_a_toolchain(workspace):
    add_device_package(workspace, "device")
    flags = ["--extra_toolchains=//device:toolchain", f"--define=CUDA_LIB={tool('cuda/lib')}"]
    done = work(workspace.spawns(*flags, "//device:all"))
    assert {("SofieDeviceCompile", "//device:gpu"), ("CppLink", "//device:main"), ("CppLink", "//device:test")} < {
        *done
    }
    loaded = run("ldd", workspace.output("device/main"))
    assert "libdevice.gpu.so => /" in loaded
    assert f"libcublas.so.13 => {tool('cuda/lib')}" in loaded


@bazel8_only
@pytest.mark.all
def test_a_device_compiler_finds_the_host_compiler_of_the_cxx_toolchain(workspace, tmp_path):
    """Under --incompatible_strict_action_env, PATH has only the system's folders."""
    for name in ("gcc", "g++"):
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {shutil.which(name)} -DTHE_USERS_GCC "$@"\n')
        (tmp_path / name).chmod(0o755)
    rules = 'cc_library(name = "check", hdrs = ["check.h"], includes = ["."])'
    folder = workspace.add_program("host_compiler", 'copts = ["-include", "check.h"], deps = [":check"]', rules=rules)
    (folder / "check.h").write_text("#ifndef THE_USERS_GCC\n#error Another compiler\n#endif\n")
    save_scaling_model(folder, 2)
    workspace.bazel("build", *config("cuda"), WITH_OUR_TMP, f"--repo_env=CC={tmp_path}/gcc", "//host_compiler:scale")


def add_installed_generator(folder):
    (folder / "installed.sh").write_text(
        f'#!/bin/sh\necho "the other one"\nexec "{sys.executable}" -B -m sofiegen "$@"\n'
    )
    (folder / "installed.sh").chmod(0o755)


def test_a_toolchain_may_name_another_generator(workspace):
    rules = 'sofie_toolchain(name = "toolchain", backend = "cpu", generator = "installed.sh")'
    folder = workspace.add_program("installed", rules=rules)
    save_scaling_model(folder, 8)
    add_installed_generator(folder)
    output = workspace.bazel("run", WITH_OUR_TMP, "--extra_toolchains=//installed:toolchain", "//installed:main")
    assert "the other one\n" in output
    assert "factor 8\n" in output
    needed = workspace.query("cquery", "--extra_toolchains=//installed:toolchain", "deps(//installed:main)")
    assert "sofie_python" not in needed


@bazel8_only
def test_a_pytorch_file_needs_a_generator_that_has_pytorch(workspace):
    folder = workspace.add_package(
        "pytorch",
        """
        sofie_toolchain(name = "toolchain", backend = "cpu", generator = "installed.sh")
        sofie_model(name = "scale", src = "scale.pt", shape = {"input": "N,1"})
        cc_binary(name = "main", srcs = ["main.cxx"], deps = [":scale"])
        """,
    )
    save_torchscript(folder, 6)
    save_scaling_program(folder)
    add_installed_generator(folder)
    assert "reading a PyTorch file needs torch" in workspace.bazel("build", "//pytorch:scale", succeeds=False)
    assert "factor 6\n" in workspace.bazel(
        "run", WITH_OUR_TMP, "--extra_toolchains=//pytorch:toolchain", "//pytorch:main"
    )
