"""Meson and CMake redo exactly the work that a change calls for, and always to the same bytes."""

import shlex
import shutil

import pytest

from build_systems.builds import CMake, Meson
from build_systems.projects import change_external_factor, check_linked_loader, save_as, save_large_model
from support.tools import run

pytestmark = pytest.mark.ci

MAIN = """
#include <cstdio>

#include "embedded.hxx"
#include "loaded.hxx"

int main(int, char** arguments) {
  const float one = 1;
  std::printf("%g %g", sofie::embedded::Session().infer(&one)[0], sofie::loaded::Session(arguments[1]).infer(&one)[0]);
}
"""

MESON_BUILD = """
project('user', 'cpp', default_options: ['cpp_std=c++17'])
sofie = subproject('sofie')
embedded = custom_target(input: 'data/embedded.onnx', kwargs: sofie.get_variable('model'))
loaded = custom_target(input: 'loaded.onnx', kwargs: sofie.get_variable('model_with_weights'))
libembedded = static_library('embedded', embedded, kwargs: sofie.get_variable('library'))
libloaded = static_library('loaded', loaded, kwargs: sofie.get_variable('library'))
executable('main', 'main.cxx', embedded[0], loaded[0], link_with: [libembedded, libloaded])
"""

CMAKE_LISTS = """
sofie_add_model(embedded data/embedded.onnx)
sofie_add_model(loaded loaded.onnx WEIGHTS file)
add_executable(main main.cxx)
target_link_libraries(main PRIVATE embedded loaded)
"""


@pytest.mark.parametrize("project", ["meson", "make", pytest.param("cmake", marks=pytest.mark.all)], indirect=True)
def test_a_change_rebuilds_what_it_must_and_no_more(project):
    embedded, loaded = project.folder / "data/embedded.onnx", project.folder / "loaded.onnx"
    save_as(embedded, 2, external=True)
    save_as(loaded, 3)
    project.write("main.cxx", MAIN)
    if isinstance(project, Meson):
        project.write("meson.build", MESON_BUILD)
    else:
        project.write_lists(CMAKE_LISTS)
    project.configure(*project.quickly)

    def factors():
        return run(project.out / "main", project.built("loaded.safetensors"))

    assert project.work_done() == (["embedded", "loaded"], ["embedded", "loaded", "loader", "main"])
    assert factors() == "2 3"
    check_linked_loader(project.built("libembedded.a"))
    symbols = run("nm", "--demangle", project.out / "main")
    assert "Baseline::run" in symbols and "Avx2::run" not in symbols, "`quickly` names one instruction set."
    assert project.work_done() == ([], [])

    embedded.touch()
    assert project.work_done() == (["embedded"], [])
    assert project.work_done() == ([], [])

    change_external_factor(embedded.parent, 4)
    assert project.work_done() == (["embedded"], ["embedded"])
    assert factors() == "4 3"

    save_as(loaded, 5)
    assert project.work_done() == (["loaded"], [])
    assert factors() == "4 5"

    loaded.write_text("not a model")
    for _ in range(2):
        log = project.build(succeeds=False)
        assert "loaded.onnx: this is not an ONNX, Keras, PyTorch, XGBoost, LightGBM or TMVA model" in log
        assert "Traceback" not in log
    save_as(loaded, 6)
    assert project.work_done() == (["loaded"], [])
    assert factors() == "4 6"
    assert project.work_done() == ([], [])


@pytest.mark.all
@pytest.mark.parametrize("project", ["meson", "cmake"], indirect=True)
def test_large_weights_under_a_packagers_flags(project):
    save_as(project.folder / "loaded.onnx", 5)
    project.write("main.cxx", MAIN)
    if isinstance(project, Meson):
        project.write("meson.build", MESON_BUILD)
    else:
        project.write_lists(CMAKE_LISTS)
    (project.folder / "data").mkdir()
    for factor, compiled in [(2, ["embedded", "loaded", "loader", "main"]), (3, ["embedded"])]:
        save_large_model(project.folder, factor)
        (project.folder / "scale.onnx").rename(project.folder / "data/embedded.onnx")
        if factor == 2:
            project.configure(*project.quickly, env={"CXXFLAGS": shlex.quote(f"-ffile-prefix-map={project.folder}=.")})
        assert project.work_done()[1] == compiled
        assert run(project.out / "main", project.built("loaded.safetensors")) == f"{factor} 5"


@pytest.mark.all
@pytest.mark.parametrize("system", ["meson", "cmake"])
def test_outputs_depend_on_neither_path_nor_hash_seed_nor_locale(system, tmp_path, sofie_repository, request):
    run("localedef", "--inputfile=de_DE", "--charmap=ISO-8859-1", tmp_path / "de_DE")
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE"}
    assert run("locale", "decimal_point", env=german) == ",\n"

    outputs = []
    for folder, seed, locale in [("here", "1", {"LC_ALL": "C"}), ("some where/else", "2", german)]:
        env = {"PYTHONHASHSEED": seed, **locale}
        if system == "meson":
            project = Meson(tmp_path / folder, sofie_repository)
            project.copy_example("stack/models")
            shutil.copytree(sofie_repository, project.folder / "subprojects/sofie")
            project.configure("--buildtype=release")
            project.build("libtagger.so", "calibration.cxx", env=env)
        else:
            project = CMake(tmp_path / folder, request.getfixturevalue("sofie_prefix"))
            project.copy_example("stack/models")
            project.write_lists("""
sofie_add_model(tagger tagger.onnx SHARED WEIGHTS file)
sofie_add_model(calibration calibration.txt)
""")
            project.configure()
            project.build("tagger", "calibration_generate", env=env)
        names = ["tagger.hxx", "tagger.cxx", "tagger.safetensors", "libtagger.so", "calibration.hxx", "calibration.cxx"]
        outputs.append({name: project.built(name).read_bytes() for name in names})
    assert [name for name, content in outputs[0].items() if outputs[1][name] != content] == []
