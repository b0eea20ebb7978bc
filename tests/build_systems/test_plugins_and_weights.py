"""Plug-ins, weights files and the programs that use them, under Meson and CMake: built, tested, installed and moved."""

import re
import shutil

import pytest

from build_systems.builds import Meson, choose, documented
from build_systems.projects import save_as
from support.tools import run, tool

pytestmark = pytest.mark.ci

START = "project('user', 'cpp', default_options: ['cpp_std=c++14'])\nsofie = subproject('sofie')\n"

FRAMEWORK = """
#include <cstdio>
#include <sofie/any_session.hxx>

int main(int count, char** arguments) try {
  const float one = 1;
  const auto model = sofie::AnySession::open(arguments[1], count > 2 ? arguments[2] : "");
  std::printf("%g", *model.run({{"x", &one, {1, 1}}})["y"].data<float>());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
"""

RECO = """
#include <cstdio>
#include <sofie/any_session.hxx>

#include "apart.hxx"
#include "tagger.hxx"

int main() {
  const float one = 1;
  const sofie::AnySession tagger = sofie::tagger::Session();
  std::printf("%g %g", *tagger.run({{"x", &one, {1, 1}}})["y"].data<float>(), sofie::apart::Session().infer(&one)[0]);
}
"""

ALGORITHM = """
#include "tagger.hxx"

[[gnu::visibility("default")]] float factor() {
  const float one = 1;
  return sofie::tagger::Session().infer(&one)[0];
}
"""

JOB = '#include <cstdio>\nfloat factor();\nint main() { std::printf("%g", factor()); }\n'

# The model `tagger` is static, and goes into a program and a shared library of other folders. `apart` is shared.
CMAKE_STACK = {
    ".": """
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
add_subdirectory(programs)
add_subdirectory(algorithm)
add_subdirectory(models)
sofie_add_model_test(values tagger)
install(TARGETS reco job algorithm apart)
install(FILES $<TARGET_PROPERTY:tagger,SOFIE_WEIGHTS> $<TARGET_PROPERTY:apart,SOFIE_WEIGHTS> DESTINATION share/user)
""",
    "models": """
sofie_add_model(tagger tagger.onnx WEIGHTS file)
sofie_add_model(apart apart.onnx SHARED FLAGS --weights file)
add_library(models INTERFACE)
add_library(user::tagger ALIAS tagger)
target_link_libraries(models INTERFACE $<BUILD_INTERFACE:user::tagger> apart)
""",
    "algorithm": "add_library(algorithm SHARED algorithm.cxx)\ntarget_link_libraries(algorithm PUBLIC tagger)",
    "programs": """
add_executable(reco reco.cxx)
target_link_libraries(reco PRIVATE models sofie::any_session)
add_test(NAME reco COMMAND reco WORKING_DIRECTORY /)
add_executable(job job.cxx)
target_link_libraries(job PRIVATE algorithm)
""",
}

MESON_STACK = {
    ".": START + "subdir('models')\nsubdir('algorithm')\nsubdir('programs')",
    "models": """
tagger = custom_target(input: 'tagger.onnx', kwargs: sofie.get_variable('model_with_weights'), install: true)
apart = custom_target(input: 'apart.onnx', kwargs: sofie.get_variable('model_with_weights'), install: true)
library = sofie.get_variable('library') + {'gnu_symbol_visibility': 'hidden'}
libtagger = static_library('tagger', tagger, kwargs: library)
libapart = shared_library('apart', apart, kwargs: library, install: true)
tagger_dep = declare_dependency(sources: tagger[0], link_with: libtagger, compile_args: sofie.get_variable('standard'))
source = sofie.get_variable('test_source').process('tagger.onnx')
test('values', executable('values', source, dependencies: tagger_dep, kwargs: sofie.get_variable('harness')))
""",
    "algorithm": """
beside = custom_target(input: tagger[2], kwargs: sofie.get_variable('weights_copy'))
algorithm = shared_library('algorithm', 'algorithm.cxx', beside, dependencies: tagger_dep, install: true)
""",
    "programs": """
installed = {'install': true, 'install_rpath': '$ORIGIN/..' / get_option('libdir')}
beside = custom_target(input: tagger[2], kwargs: sofie.get_variable('weights_copy'))
uses = [tagger_dep, sofie.get_variable('any_session')]
reco = executable('reco', 'reco.cxx', apart[0], beside, link_with: libapart, dependencies: uses, kwargs: installed)
test('reco', reco, workdir: '/')
executable('job', 'job.cxx', link_with: algorithm, dependencies: tagger_dep, kwargs: installed)
""",
}


def moved_installation(project):
    """Nothing else is left of the project."""
    root = project.folder.parent / "root"
    project.install(root)
    shutil.rmtree(project.folder)
    return (root / "usr/local").rename(root.parent / "some where")


@pytest.mark.parametrize("project", ["make", "meson"], indirect=True)
def test_weights_files_reach_their_programs_from_any_working_folder(project):
    if isinstance(project, Meson):
        for folder, text in MESON_STACK.items():
            project.write(f"{folder}/meson.build", text)
    else:
        for folder, text in CMAKE_STACK.items():
            project.write(f"{folder}/CMakeLists.txt", text)
        project.write_lists(CMAKE_STACK["."])
    for name, text in {"programs/reco": RECO, "programs/job": JOB, "algorithm/algorithm": ALGORITHM}.items():
        project.write(f"{name}.cxx", text)
    save_as(project.folder / "models/tagger.onnx", 2)
    save_as(project.folder / "models/apart.onnx", 3)
    project.configure(*project.quickly)

    def factors(folder):
        return [run(folder / name, cwd="/") for name in ("reco", "job")]

    assert project.test() == 2
    project.build()
    assert factors(project.out / "programs") == ["2 3", "2"]
    assert "sofie::tagger" not in run("nm", "--demangle", project.out / "programs/job"), "It does not use the model."

    save_as(project.folder / "models/tagger.onnx", 5)
    project.build("programs/reco" if isinstance(project, Meson) else "reco")
    assert run(project.out / "programs/reco", cwd="/") == "5 3"
    project.build()
    assert factors(moved_installation(project) / "bin") == ["5 3", "5"]


CMAKE_PLUGIN = """
sofie_add_plugin(tagger tagger.onnx WEIGHTS file)
sofie_add_weights(retrained retrained.onnx)
{framework}
install(TARGETS framework)
install({kind} tagger DESTINATION lib/user)
install(FILES $<TARGET_PROPERTY:tagger,SOFIE_WEIGHTS> DESTINATION share/user)
install(FILES $<TARGET_PROPERTY:retrained,SOFIE_WEIGHTS> DESTINATION share/sofie)
"""

MESON_PLUGIN = """
tagger = custom_target(
  input: 'tagger.onnx',
  kwargs: sofie.get_variable('model_with_weights') + {'install_dir': [false, false, 'share/user'] + more},
  install: true,
)
installed = {'install': true, 'install_dir': 'lib/user'}
if sofie.get_variable('on_device')
  custom_target(input: tagger[1], kwargs: sofie.get_variable('device_plugin') + installed)
else
  shared_module('tagger', tagger, kwargs: sofie.get_variable('plugin') + installed)
endif
custom_target(input: 'retrained.onnx', kwargs: sofie.get_variable('weights'), install: true)
executable('framework', 'framework.cxx', dependencies: sofie.get_variable('any_session'), install: true)
"""


def save_plugins_sources(project):
    project.write("framework.cxx", FRAMEWORK)
    save_as(project.folder / "tagger.onnx", 2)
    save_as(project.folder / "retrained.onnx", 7)


def build_plugin(project, *, meson=(), cmake=(), on_device=False, standard=14):
    """Gives the build's log."""
    save_plugins_sources(project)
    if isinstance(project, Meson):
        project.write("meson.build", f"{START}more = [{'false' * on_device}]{MESON_PLUGIN}")
    else:
        framework = documented("build/cmake.md", "add_executable(framework")
        kind = "IMPORTED_RUNTIME_ARTIFACTS" if on_device else "TARGETS"
        project.write_lists(CMAKE_PLUGIN.format(framework=framework, kind=kind))
    quickly = [] if on_device else project.quickly
    choose(
        project,
        meson=[*quickly, f"-Dcpp_std=c++{standard}", "-Dsofie:weights_dirs=../../share/user", *meson],
        cmake=[*quickly, f"-DCMAKE_CXX_STANDARD={standard}", "-DSOFIE_WEIGHTS_DIRS=../../share/user", *cmake],
    )
    log = project.build()
    assert not list(project.out.rglob("retrained.[ch]xx"))
    exported = run("nm", "--dynamic", "--defined-only", "--demangle", project.built("libtagger.so"))
    assert " T sofie_plugin" in exported and "sofie::tagger::Session" not in exported
    return log


def check_plugin(project, *emulator):
    def factors(program, plugin, weights):
        return [run(*emulator, program, plugin, *more, cwd="/") for more in ([], [weights])]

    built = [project.out / "framework", project.built("libtagger.so"), project.built("retrained.safetensors")]
    assert factors(*built) == ["2", "7"]
    prefix = moved_installation(project)
    files = ["bin/framework", "lib/user/libtagger.so", "share/sofie/retrained.safetensors"]
    assert factors(*(prefix / name for name in files)) == ["2", "7"]


@pytest.mark.parametrize("project", ["meson", "fetching"], indirect=True)
def test_a_program_with_no_model_opens_a_plugin_and_other_weights(project):
    assert " -ldl" in build_plugin(project), "Only a glibc before 2.34 would miss it."
    check_plugin(project)


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "fetching"], indirect=True)
def test_a_plugin_in_a_cross_build(project):
    project.copy_example()
    build_plugin(project, meson=["--cross-file=machines/aarch64.ini"], cmake=["--toolchain=aarch64.cmake"])
    assert "AArch64" in run("readelf", "--file-header", project.built("libtagger.so"))
    check_plugin(project, "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")


def on_backend(name, compiler, flag):
    options = [f"model_backend={name}", f"device_compiler={compiler}", f"model_args=['{flag}']"]
    return {
        "meson": [f"-Dsofie:{option}" for option in options],
        "cmake": [f"-DSOFIE_BACKEND={name}", f"-DSOFIE_DEVICE_COMPILER={compiler}", f"-DSOFIE_MODEL_FLAGS={flag}"],
    }


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_a_plugin_on_blas(project):
    build_plugin(project, **on_backend("blas", "", "-O0"))
    assert "blas.hxx" in project.built("tagger.cxx").read_text()
    check_plugin(project)


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_a_plugin_on_sycl(project):
    rpath = f"-Wl,--disable-new-dtags,-rpath={tool('sycl/lib')}"
    build_plugin(project, **on_backend("sycl", tool("sycl/bin/icpx"), rpath), on_device=True)
    assert "libsycl.so" in run("readelf", "--dynamic", project.built("libtagger.so"))
    check_plugin(project)


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_a_plugin_on_cuda_loads(project):
    settings = on_backend("cuda", tool("cuda/bin/nvcc"), "-arch=sm_90")
    log = build_plugin(project, **settings, on_device=True, standard=20)
    assert re.search(r"nvcc .*-std=c\+\+20", log)
    assert b"../../share/user:" in project.built("libtagger.so").read_bytes()
    prefix = moved_installation(project)
    report = run(prefix / "bin/framework", prefix / "lib/user/libtagger.so", env={"SOFIE_DEVICE": "99"}, succeeds=False)
    assert "No CUDA device matches" in report


@pytest.mark.all
def test_the_manuals_plugin_for_an_installed_dependency(meson, sofie_prefix):
    save_plugins_sources(meson)
    blocks = [documented("build/meson.md", words) for words in ("sofie = dependency", "retrained.d")]
    meson.write("meson.build", "project('user', 'cpp', default_options: ['cpp_std=c++20'])\n" + "".join(blocks))
    search = f"--pkg-config-path={sofie_prefix}/share/pkgconfig"
    meson.run("setup", "build", "--fatal-meson-warnings", "--buildtype=plain", search)
    assert "-std=c++17" not in meson.build("framework", "libtagger.so", "retrained.safetensors")
    assert run(meson.out / "framework", meson.out / "libtagger.so", meson.out / "retrained.safetensors") == "7"
