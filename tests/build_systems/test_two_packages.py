"""Two packages that each have a model.onnx. Only their weights differ."""

import pytest

from build_systems.builds import CMake, Meson
from build_systems.projects import save_scaling_model
from support.programs import cxx
from support.tools import run

pytestmark = pytest.mark.ci

FACTORS = {"calo": 2, "muon": 3}

ENTRY = """
#include "model.hxx"

extern "C" float {package}_factor() {{
  const float one = 1;
  return {namespace}::Session().infer(&one)[0];
}}
"""

PROGRAM = """
#include <cstdio>

extern "C" float calo_factor(), muon_factor();

int main() { std::printf("%g %g", calo_factor(), muon_factor()); }
"""

LOADER = """
#include <dlfcn.h>

#include <cstdio>

float call(void* plugin, const char* name) { return reinterpret_cast<float (*)()>(dlsym(plugin, name))(); }

int main(int, char** arguments) {
  void* const calo = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
  void* const muon = dlopen(arguments[2], RTLD_NOW | RTLD_GLOBAL);
  if (!calo || !muon) return 1;
  std::printf("%g %g", call(calo, "calo_factor"), call(muon, "muon_factor"));
}
"""

MESON_PACKAGE = """
project('{package}', 'cpp', default_options: ['cpp_std=c++17'])
sofie = subproject('sofie')
rule = sofie.get_variable('model')
model = custom_target(input: 'model.onnx', kwargs: rule + {{'command': rule['command'] + '--namespace={namespace}'}})
libmodel = static_library('model', model, kwargs: sofie.get_variable('library'))
dep = declare_dependency(sources: [model[0], 'entry.cxx'], link_with: libmodel)
shared_module('{package}_plugin', dependencies: dep)
"""

MESON_BUILD = """
project('user', 'cpp', default_options: ['cpp_std=c++17'])
packages = []
foreach name : ['calo', 'muon']
  packages += static_library(name, dependencies: subproject(name).get_variable('dep'))
endforeach
executable('program', 'program.cxx', link_with: packages)
executable('loader', 'loader.cxx', dependencies: dependency('dl'))
"""

# CMake wants each target's name once, so the packages are built apart and the user finds them installed.
CMAKE_PACKAGE = """
cmake_minimum_required(VERSION 3.23)
project({package} CXX)
find_package(sofie REQUIRED)
sofie_add_model(model model.onnx NAMESPACE {namespace})
add_library(entry STATIC entry.cxx)
add_library({package}_plugin MODULE entry.cxx)
target_link_libraries(entry PRIVATE model)
target_link_libraries({package}_plugin PRIVATE model)
install(TARGETS model entry EXPORT {package}Config FILE_SET HEADERS)
install(EXPORT {package}Config NAMESPACE {package}:: DESTINATION lib/cmake/{package})
"""

CMAKE_LISTS = """
find_package(calo REQUIRED PATHS "${CMAKE_BINARY_DIR}/calo/prefix")
find_package(muon REQUIRED PATHS "${CMAKE_BINARY_DIR}/muon/prefix")
add_executable(program program.cxx)
target_link_libraries(program PRIVATE calo::entry muon::entry)
add_executable(loader loader.cxx)
target_link_libraries(loader PRIVATE ${CMAKE_DL_LIBS})
"""


def add_package(project, package, namespace):
    folder = f"subprojects/{package}"
    project.write(f"{folder}/entry.cxx", ENTRY.format(package=package, namespace=namespace))
    source = project.folder / folder
    if not (source / "model.onnx").exists():
        save_scaling_model(source, FACTORS[package])
        (source / "scale.onnx").rename(source / "model.onnx")
    if isinstance(project, Meson):
        project.write(f"{folder}/meson.build", MESON_PACKAGE.format(package=package, namespace=namespace))
        return
    project.write(f"{folder}/CMakeLists.txt", CMAKE_PACKAGE.format(package=package, namespace=namespace))
    out = project.out / package
    run("cmake", "-S", source, "-B", out, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={project.prefix}", *project.quickly)
    run("cmake", "--build", out)
    run("cmake", "--install", out, "--prefix", out / "prefix")


@pytest.mark.parametrize("project", ["meson", pytest.param("cmake", marks=pytest.mark.all)], indirect=True)
def test_two_namespaces_link_and_load_and_one_fails_to_link(project):
    project.write("program.cxx", PROGRAM)
    project.write("loader.cxx", LOADER)
    for package in FACTORS:
        add_package(project, package, f"{package}::net")
    if isinstance(project, Meson):
        project.write("meson.build", MESON_BUILD)
    else:
        project.write_lists(CMAKE_LISTS)
    project.configure(*project.quickly)
    project.build()
    assert run(project.out / "program") == "2 3"
    assert run(project.out / "loader", *(project.built(f"lib{name}_plugin.so") for name in FACTORS)) == "2 3"

    add_package(project, "muon", "calo::net")
    assert "multiple definition of `calo::net::Session" in project.build("program", succeeds=False)


MESON_APART = """
# The project's 'first' string is not here.
project(
  '{package}', 'cpp', default_options: ['cpp_std=c++17'])
sofie = subproject('sofie')
model = custom_target(input: 'model.onnx', kwargs: sofie.get_variable('model'))
both_libraries('model', model, kwargs: sofie.get_variable('library'))
static_library('entry', 'entry.cxx', model[0])
"""

CMAKE_APART = """
cmake_minimum_required(VERSION 3.23)
project({package} CXX)
find_package(sofie REQUIRED)
sofie_add_model(model model.onnx)
add_library(entry STATIC entry.cxx)
target_link_libraries(entry PRIVATE model)
"""


@pytest.mark.all
@pytest.mark.parametrize("system", ["meson", "cmake"])
def test_packages_that_are_built_apart_and_linked_by_hand(system, tmp_path, sofie_repository, request):
    for package, factor in FACTORS.items():
        if system == "meson":
            project = Meson(tmp_path / package, sofie_repository)
            project.write("meson.build", MESON_APART.format(package=package))
        else:
            project = CMake(tmp_path / package, request.getfixturevalue("sofie_prefix"))
            project.write("CMakeLists.txt", CMAKE_APART.format(package=package))
        project.write("entry.cxx", ENTRY.format(package=package, namespace="sofie::model"))
        save_scaling_model(project.folder, factor)
        (project.folder / "scale.onnx").rename(project.folder / "model.onnx")
        project.configure(*project.quickly)
        project.build()
    (tmp_path / "program.cxx").write_text(PROGRAM)

    def link_output(kind):
        libraries = [f"{package}/build/lib{name}" for package in FACTORS for name in ("entry.a", f"model.{kind}")]
        return cxx("program.cxx", "-Wl,--as-needed", *libraries, cwd=tmp_path, succeeds=False)

    assert "multiple definition of `sofie::model::Session" in link_output("a")
    if system == "meson":  # The linker takes two shared libraries of one name for one.
        assert "undefined reference to `sofie::model::model_" in link_output("so")
