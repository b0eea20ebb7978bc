"""What only Meson has. The files beside this one test it together with CMake."""

import json
import os
import re
import shutil
import venv

import numpy as np
import pytest

from build_systems.builds import NO_INDEX, documented
from build_systems.projects import PROJECT, save_forest, save_scaling_model, save_scaling_program
from support.tools import ROOT, run, tool

pytestmark = pytest.mark.ci

START = "project('user', 'cpp', default_options: ['cpp_std=c++17'])\n"


def own_copy_of_sofie(meson):
    return shutil.copytree(meson.repository, meson.folder / "subprojects/sofie")


def test_the_example_passes_through_its_wrap_on_pinned_wheels(sofie_repository, tmp_path):
    example = shutil.copytree(sofie_repository, tmp_path / "a user's checkout") / "examples/meson"
    run("meson", "setup", "build", "--fatal-meson-warnings", "--buildtype=plain", cwd=example)
    (tmp_path / "numpy.py").write_text("raise SystemExit('The generator used a package of the host.')")
    run("ninja", "-C", "build", cwd=example, env={"PYTHONPATH": str(tmp_path)})
    assert not list(example.glob("build/tagger_timing.p/*.cxx"))
    assert "2/2" in run("meson", "test", "-C", "build", cwd=example)
    assert "per event" in run("meson", "test", "-C", "build", "--benchmark", "--verbose", cwd=example)

    run("meson", "setup", "--reconfigure", "build", cwd=example, env=NO_INDEX)
    assert "no work to do" in run("ninja", "-C", "build", cwd=example)
    assert not run("git", "status", "--short", "--ignored", "generator", "meson", cwd=example / "subprojects/sofie")
    (subproject,) = json.loads(run("meson", "introspect", "build", "--projectinfo", cwd=example))["subprojects"]
    assert subproject["version"] == PROJECT["version"]


def test_a_wheel_with_another_hash_fails_the_setup_with_a_remedy(meson):
    meson.copy_example()
    requirements = own_copy_of_sofie(meson) / "generator/hermetic/requirements.txt"
    requirements.write_text(f"mpmath==1.3.0 --hash=sha256:{'0' * 64}\n")
    log = meson.configure(generator="pinned", succeeds=False)
    assert "DO NOT MATCH THE HASHES" in log
    assert "-Dsofie:generator=installed" in log


def test_nodownload_uses_the_packages_of_python3(meson, tmp_path):
    meson.copy_example()
    meson.configure("--wrap-mode=nodownload", generator="auto", env=NO_INDEX)
    assert not list(meson.out.rglob("numpy"))

    shutil.rmtree(meson.out)
    venv.create(tmp_path / "bare")
    python = tmp_path / "bare/bin/python3"
    meson.write("native.ini", f"[binaries]\npython3 = '{python}'\n")
    log = meson.configure("--wrap-mode=nodownload", generator="auto", succeeds=False)
    assert "No module named" in log
    assert f"{python} -m pip install numpy onnx" in log


def test_the_subprojects_own_generator_runs_again_when_it_changes(meson):
    meson.copy_example()
    sofie = own_copy_of_sofie(meson)
    meson.configure()
    meson.build("tagger.hxx")
    with (sofie / "generator/sofiegen/cli.py").open("a") as source:
        source.write("print('a newer generator')\n")
    assert "a newer generator" in meson.build("tagger.hxx")


def test_an_option_chooses_the_installed_generator(meson, sofie_prefix):
    meson.copy_example()
    sofie = own_copy_of_sofie(meson)
    shutil.rmtree(sofie / "generator")
    shutil.rmtree(sofie / "runtime")
    meson.write("native.ini", f"[binaries]\nsofiegen = '{sofie_prefix}/bin/sofiegen'\n")
    meson.configure(*meson.quickly, generator="installed", env=NO_INDEX)
    assert meson.test("tagger") == 1


def write_project_without_dictionaries(meson):
    meson.copy_example()
    program = "test('tagger', executable('tagger_test', 'tagger_test.cxx', tagger[0], link_with: libtagger))\n"
    meson.write("meson.build", START + documented("build/meson.md", "sofie = dependency") + program)


@pytest.mark.parametrize("route", ["wheel", pytest.param("wrap", marks=pytest.mark.all)])
def test_one_meson_build_serves_an_installed_copy_and_a_wrap(meson, sofie_prefix, route):
    write_project_without_dictionaries(meson)
    if route == "wheel":
        shutil.rmtree(meson.folder / "subprojects")
        search = f"--pkg-config-path={sofie_prefix}/share/pkgconfig"
        log = meson.run("setup", "build", "--fatal-meson-warnings", "--buildtype=plain", search)
        assert f"sofie found: YES {PROJECT['version']}" in log
    else:
        meson.configure("--force-fallback-for=sofie")
    assert meson.test() == 1
    assert meson.flags_of("tagger.cxx").count("-fno-fast-math") == 1


def install_description(meson, sofie_prefix, *options):
    """Installs a sofie.pc for these options, and sets the project up with it."""
    out, prefix = meson.folder / "description", meson.folder.parent / "site"
    path = {"PATH": f"{sofie_prefix}/bin:{os.environ['PATH']}"}
    run("meson", "setup", out, meson.repository, f"--prefix={prefix}", "--libdir=lib", *options, env=path)
    run("meson", "install", "-C", out)
    shutil.rmtree(meson.folder / "subprojects")
    meson.run("setup", "build", "--buildtype=plain", f"--pkg-config-path={prefix}/lib/pkgconfig")


@pytest.mark.all
def test_a_site_installs_its_choice_of_blas(meson, sofie_prefix):
    write_project_without_dictionaries(meson)
    install_description(meson, sofie_prefix, "-Dmodel_backend=blas", "-Dblas=openblas")
    assert meson.test() == 1
    assert "libopenblas" in run("readelf", "--dynamic", meson.out / "tagger_test")


@pytest.mark.all
def test_a_site_installs_its_choice_of_device(meson, sofie_prefix):
    meson.copy_example()
    generate = documented("build/meson.md", "sofie = dependency").split("model_args =")[0]
    program = "executable('tagger_test', 'tagger_test.cxx', tagger[0], link_with: libtagger)\n"
    meson.write(
        "meson.build", START + generate + documented("build/meson.md", "get_variable('device_compiler')") + program
    )
    nvcc = tool("cuda/bin/nvcc")
    install_description(
        meson, sofie_prefix, "-Dmodel_backend=cuda", f"-Ddevice_compiler={nvcc}", "-Dmodel_args=-arch=sm_90"
    )
    meson.build()
    assert b"-arch sm_90" in (meson.out / "libtagger.so").read_bytes()


@pytest.mark.all
def test_a_devices_model_installs(meson, tmp_path):
    meson.copy_example()
    meson.write(
        "meson.build",
        f"""{START}
sofie = subproject('sofie')
tagger = custom_target(input: 'tagger.onnx', kwargs: sofie.get_variable('model_with_weights'), install: true)
{documented("build/meson.md", "libraries: libtagger")}
""",
    )
    nvcc, prefix = tool("cuda/bin/nvcc"), tmp_path / "prefix"
    meson.configure(f"--prefix={prefix}", "-Dsofie:model_backend=cuda", f"-Dsofie:device_compiler={nvcc}")
    meson.run("install", "-C", "build")
    installed = sorted(path.name for path in prefix.rglob("*") if path.is_file())
    assert installed == ["libtagger.so", "tagger.hxx", "tagger.pc", "tagger.safetensors", "tagger_device.hxx"]
    assert "-ltagger" in next(prefix.rglob("tagger.pc")).read_text()


def test_the_first_project_of_the_manual_takes_a_forest_and_keeps_its_flags_to_itself(meson):
    save_forest(meson.folder)
    save_scaling_program(meson.folder)
    text = documented("build/meson.md", "project('reco'")
    meson.write("meson.build", text.replace("tagger", "scale").replace("reco.cxx", "main.cxx"))
    meson.configure(*meson.quickly)
    meson.build()
    assert run(meson.out / "reco") == "factor 4\n"


@pytest.mark.all
def test_a_models_test_takes_flags_a_reference_and_a_weights_file(meson):
    def save_reference(factor):
        x = np.array([[1], [2]], np.float32)
        np.savez(meson.folder / "reference.npz", **{"0/in/x": x, "0/out/y": factor * x})

    save_scaling_model(meson.folder, 7)
    save_reference(7)
    meson.write(
        "meson.build",
        f"""{START}
sofie = subproject('sofie')
flags = ['--namespace=reco::calo']
model = sofie.get_variable('model_with_weights')
scale = custom_target(input: 'scale.onnx', kwargs: model + {{'command': model['command'] + flags}})
libscale = static_library('scale', scale, kwargs: sofie.get_variable('library'))
against = '--against=' + meson.current_source_dir() / 'reference.npz'
source = sofie.get_variable('test_source').process('scale.onnx', extra_args: flags + against)
values = executable('values', source, scale[0], link_with: libscale, kwargs: sofie.get_variable('harness'))
test('values', values, args: scale[2])
""",
    )
    meson.configure(*meson.quickly)
    assert meson.test() == 1
    save_reference(8)
    assert "exit status 1" in meson.run("test", "-C", "build", succeeds=False)


@pytest.mark.parametrize("generator", ["unpinned", "installed"])
def test_a_static_models_pkg_config_file_names_the_blas_and_nothing_of_sofie(meson, generator):
    meson.copy_example()
    meson.write("meson.build", f"{START}sofie = subproject('sofie')\n{documented('build/meson.md', 'datadir')}")
    options = ["--default-library=static", "-Dsofie:model_backend=blas", "-Dsofie:blas=openblas"]
    meson.configure(*options, generator=generator)
    fields = dict(re.findall(r"^(\S+): (.*)", meson.built("tagger.pc").read_text(), re.MULTILINE))
    assert (fields["Requires"], fields["Cflags"]) == ("openblas", "-I${includedir}")


def test_the_host_library_refuses_a_device(meson):
    meson.copy_example()
    meson.write("meson.build", documented("build/meson.md", "project('reco'").replace("reco.cxx", "tagger_test.cxx"))
    meson.configure("-Dsofie:model_backend=sycl", f"-Dsofie:device_compiler={tool('sycl/bin/icpx')}")
    assert "need custom_target() with sofie's `device_library`" in meson.build("libtagger.a", succeeds=False)


@pytest.mark.all
@pytest.mark.parametrize(("flags", "standard"), [("", 17), ("-std=c++20", 20)])
def test_a_model_has_the_standard_of_the_users_flags_or_cxx17(meson, flags, standard):
    meson.copy_example()
    meson.configure("-Dcpp_std=none", env={"CXX": "clang++", "CXXFLAGS": flags})
    assert [meson.standard_of(source) for source in ("tagger.cxx", "tagger_test.cxx")] == [standard] * 2


def test_an_unknown_back_end_fails_the_setup(meson):
    meson.copy_example()
    assert "is gpu. Choose one of: cpu blas sycl cuda" in meson.configure("-Dsofie:model_backend=gpu", succeeds=False)


def test_a_missing_blas_library_fails_the_setup(meson):
    meson.copy_example()
    log = meson.configure("-Dsofie:model_backend=blas", "-Dsofie:blas=/nowhere/libblas.so", succeeds=False)
    assert "/nowhere/libblas.so, which is not a file" in log


@pytest.mark.parametrize("copy", ["meson", "cmake", "stack/models"])
def test_the_examples_have_the_quickstarts_model(copy):
    examples = ROOT / "examples"
    assert (examples / copy / "tagger.onnx").read_bytes() == (examples / "quickstart/tagger.onnx").read_bytes()
