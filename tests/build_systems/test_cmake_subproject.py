"""This repository under FetchContent and add_subdirectory, and as CMake itself installs it."""

import re
import shutil
import sys
import venv

import pytest

from build_systems.builds import NO_INDEX, CMake, FetchingCMake, documented
from build_systems.projects import save_as, save_scaling_model, save_scaling_program
from support.tools import run

pytestmark = pytest.mark.ci

PROGRAM = """
sofie_add_model(scale scale.onnx)
add_executable(main main.cxx)
target_link_libraries(main PRIVATE scale)
"""

# It prints each variable that the subproject changes, apart from the subproject's own.
WATCHING_PARENT = """
cmake_minimum_required(VERSION 3.16)
project(user NONE)
get_cmake_property(names VARIABLES)
foreach(name IN LISTS names)
  set(was_${name} "${${name}}")
endforeach()

add_subdirectory(third_party)
add_subdirectory(../sofie again)
add_subdirectory(models)

get_cmake_property(names VARIABLES)
list(FILTER names EXCLUDE REGEX "^(was_|names?$|_?SOFIE_|sofie_)")
foreach(name IN LISTS names)
  if(NOT "${was_${name}}" STREQUAL "${${name}}")
    message("changed: ${name}")
  endif()
endforeach()
"""


def files_under(*folders):
    return {path: path.stat().st_mtime_ns for folder in folders for path in folder.rglob("*")}


@pytest.mark.parametrize("generator", ["Unix Makefiles", pytest.param("Ninja", marks=pytest.mark.all)])
def test_added_twice_it_serves_a_sibling_and_leaves_the_parent_alone(tmp_path, sofie_repository, generator):
    sofie = shutil.copytree(sofie_repository, tmp_path / "sofie", ignore=shutil.ignore_patterns(".git", "tests"))
    project = FetchingCMake(tmp_path / "a project", sofie, generator)
    project.out = tmp_path / "out"
    project.write("CMakeLists.txt", WATCHING_PARENT)
    project.write("third_party/CMakeLists.txt", "add_subdirectory(../../sofie sofie)")
    project.write("models/CMakeLists.txt", "sofie_add_weights(scale scale.onnx)")
    save_scaling_model(project.folder / "models", 4)
    sources = files_under(sofie, project.folder)

    writing = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
    assert re.findall(r"changed: .*", project.configure(env=writing)) == []
    assert "sofiegen weights" in project.build(env=writing).replace('"', "")
    assert project.built("scale.safetensors").stat().st_size
    assert files_under(sofie, project.folder) == sources
    project.install(tmp_path / "root")
    assert not list(tmp_path.glob("root/*"))

    project.configure()
    assert "scale.onnx" not in project.build()
    with (sofie / "generator/sofiegen/cli.py").open("a") as source:
        source.write("print('a newer generator')\n")
    assert "a newer generator" in project.build()


@pytest.mark.all
def test_fetched_with_nothing_installed_and_a_folder_of_wheels(fetching, sofie_repository, tmp_path):
    download, _ = documented("build/cmake.md", "pip download").splitlines()
    (tmp_path / "sofie").symlink_to(sofie_repository)
    run(sys.executable, *download.split()[1:], cwd=tmp_path)
    fetching.write_lists(PROGRAM)
    save_scaling_model(fetching.folder, 4)
    save_scaling_program(fetching.folder)

    assert "set SOFIE_PINNED=OFF or SOFIE_GENERATOR" in " ".join(
        fetching.configure(pinned=True, env=NO_INDEX, succeeds=False).split()
    )
    fetching.configure(*fetching.quickly, pinned=True, env=NO_INDEX | {"PIP_FIND_LINKS": str(tmp_path / "wheels")})
    (tmp_path / "numpy.py").write_text("raise SystemExit('The generator used a package of the host.')")
    fetching.build(env={"PYTHONPATH": str(tmp_path)})
    assert run(fetching.out / "main") == "factor 4\n"

    fetching.configure(pinned=True, env=NO_INDEX)
    assert fetching.work_done() == ([], [])


def test_only_a_model_needs_python_and_its_packages(fetching, tmp_path):
    fetching.write("main.c", "#include <sofie/model.h>\nint main(void) { return !sizeof(sofie_descriptor); }\n")
    lists = f"""
cmake_minimum_required(VERSION 3.23)
project(user C)
{fetching.finding}
add_executable(main main.c)
target_link_libraries(main PRIVATE sofie::any_session)
"""
    fetching.write("CMakeLists.txt", lists)
    venv.create(tmp_path / "bare")
    python = tmp_path / "bare/bin/python3"
    fetching.configure(f"-DSOFIE_PYTHON={python}")
    fetching.build()
    run(fetching.out / "main")

    fetching.write("CMakeLists.txt", lists + "sofie_add_weights(scale scale.onnx)")
    assert f"{python} -m pip install numpy onnx" in fetching.configure(f"-DSOFIE_PYTHON={python}", succeeds=False)


@pytest.mark.all
def test_a_variable_chooses_the_installed_generator(fetching, sofie_prefix):
    fetching.write_lists("sofie_add_weights(scale other.onnx)")
    save_as(fetching.folder / "other.onnx", 4)
    fetching.configure(f"-DSOFIE_GENERATOR={sofie_prefix}/bin/sofiegen", pinned=True, env=NO_INDEX)
    assert f"{sofie_prefix}/bin/sofiegen weights" in fetching.build()


@pytest.mark.all
def test_what_cmake_installs_is_found_after_a_move(sofie_repository, tmp_path):
    run("cmake", "-S", sofie_repository, "-B", tmp_path / "out", env={"PATH": "/usr/bin"})
    run("cmake", "--install", tmp_path / "out", "--prefix", tmp_path / "prefix")
    prefix = (tmp_path / "prefix").rename(tmp_path / "moved")
    assert (prefix / "include/sofie/any_session.hxx").exists()

    project = CMake(tmp_path / "a project", prefix)
    project.write_lists(PROGRAM)
    save_scaling_model(project.folder, 4)
    save_scaling_program(project.folder)
    project.configure(*project.quickly, "-DSOFIE_PINNED=OFF", f"-DSOFIE_PYTHON={sys.executable}")
    assert str(prefix / "share/sofie/runtime") in project.flags_of("scale.cxx")
    project.build()
    assert run(project.out / "main") == "factor 4\n"
