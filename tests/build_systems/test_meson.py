import json
import shlex
import sys
import venv

import pytest

from build_systems.projects import (
    HOSTILE_FLAGS,
    PROJECT,
    change_external_factor,
    last_flag,
    save_forest,
    save_scaling_model,
    save_scaling_program,
)
from support.tools import ROOT, copy_of_checkout, run

pytestmark = pytest.mark.ci


@pytest.fixture
def example(tmp_path):
    """A copy of examples/meson, inside a repository for its wrap to clone."""
    checkout = copy_of_checkout(tmp_path / "a checkout")
    git = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Copy the checkout")
    return checkout / "examples/meson"


def meson(project, *arguments, **options):
    return run("meson", *arguments, cwd=project, **options)


def set_up_scaling_project(project, *, namespace="sofie::scale", model="model"):
    save_scaling_program(project, namespace)
    (project / "meson.build").write_text(f"""
project('scale', 'cpp', default_options: ['cpp_std=c++17'])
sofie = subproject('sofie')
model = sofie.get_variable('model')
scale = custom_target(input: 'scale.onnx', kwargs: {model})
libscale = static_library('scale', scale, kwargs: sofie.get_variable('library'))
executable('main', 'main.cxx', scale[0], link_with: libscale)
""")
    meson(project, "setup", "build", f"--native-file={native_file(project, sys.executable)}")


def native_file(project, python):
    (project / "native.ini").write_text(f"[binaries]\npython3 = '{python}'\n")
    return "native.ini"


def build_and_run(project):
    meson(project, "compile", "-C", "build")
    return run(project / "build/main")


def test_the_example_passes(example):
    meson(example, "setup", "build", "--fatal-meson-warnings")
    assert "1/1" in meson(example, "test", "-C", "build")
    assert "no work to do" in meson(example, "compile", "-C", "build")
    assert not run("git", "status", "--short", "--ignored", "generator", "meson", cwd=example / "subprojects/sofie")

    (subproject,) = json.loads(meson(example, "introspect", "build", "--projectinfo"))["subprojects"]
    assert subproject["version"] == PROJECT["version"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_users_flags_do_not_break_the_model(example, compiler):
    meson(example, "setup", "build", f"-Dcpp_args={shlex.join(HOSTILE_FLAGS)}", env={"CXX": compiler})
    assert "1/1" in meson(example, "test", "-C", "build")


def test_the_model_is_optimised_cxx17_whatever_the_user_asks(example):
    meson(example, "setup", "build", "--buildtype=debug", "-Dcpp_std=c++14")
    commands = json.loads((example / "build/compile_commands.json").read_text())
    (words,) = [shlex.split(entry["command"]) for entry in commands if entry["file"] == "tagger.cxx"]
    assert last_flag(words, "-O") == "-O2"
    assert last_flag(words, "-std=") == "-std=c++17"


def test_changed_external_data_rebuilds_the_model(example):
    save_scaling_model(example, 2, external=True)
    set_up_scaling_project(example)
    assert build_and_run(example) == "factor 2\n"
    change_external_factor(example, 3)
    assert build_and_run(example) == "factor 3\n"


def test_the_subprojects_own_generator_runs_again_when_it_changes(example):
    save_scaling_model(example, 2)
    set_up_scaling_project(example)
    meson(example, "compile", "-C", "build")
    with (example / "subprojects/sofie/generator/sofiegen/cli.py").open("a") as source:
        source.write("print('a newer generator')\n")
    assert "a newer generator" in meson(example, "compile", "-C", "build")


def test_a_broken_model_fails_until_it_is_fixed(example):
    (example / "scale.onnx").write_text("not a model")
    set_up_scaling_project(example)
    output = meson(example, "compile", "-C", "build", succeeds=False)
    assert "sofiegen: ../scale.onnx: this is not an ONNX, XGBoost, LightGBM or TMVA model" in output
    assert "Traceback" not in output
    save_scaling_model(example, 5)
    assert build_and_run(example) == "factor 5\n"


def test_a_forest_is_a_source_like_any_other(example):
    save_forest(example)
    set_up_scaling_project(example)
    assert build_and_run(example) == "factor 4\n"


def test_flags_can_be_added_to_the_command(example):
    save_scaling_model(example, 7)
    model = "model + {'command': model['command'] + ['--namespace=reco::calo']}"
    set_up_scaling_project(example, namespace="reco::calo", model=model)
    assert build_and_run(example) == "factor 7\n"


def test_the_runtime_is_a_dependency(example):
    (example / "uses_runtime.cxx").write_text("#include <sofie/platform.hxx>\n")
    (example / "meson.build").write_text("""
project('runtime', 'cpp', default_options: ['cpp_std=c++17'])
static_library('uses_runtime', 'uses_runtime.cxx', dependencies: dependency('sofie'))
""")
    meson(example, "setup", "build", "--force-fallback-for=sofie")
    meson(example, "compile", "-C", "build")


def test_missing_python_packages_fail_the_setup_with_a_remedy(example, tmp_path):
    venv.create(tmp_path / "bare")
    python = tmp_path / "bare/bin/python3"
    output = meson(example, "setup", "build", f"--native-file={native_file(example, python)}", succeeds=False)
    assert "No module named" in output
    assert f"{python} -m pip install numpy onnx sympy" in output


def test_the_example_has_the_quickstarts_model():
    assert (ROOT / "examples/meson/tagger.onnx").read_bytes() == (ROOT / "examples/quickstart/tagger.onnx").read_bytes()
