import json
import re
import subprocess

import pytest
from packaging.requirements import Requirement

from build_systems.projects import (
    HOSTILE_FLAGS,
    PROJECT,
    change_external_factor,
    last_flag,
    save_forest,
    save_scaling_model,
    save_scaling_program,
)
from support.tools import ROOT, copy_of_checkout, run, tool

pytestmark = [pytest.mark.ci, pytest.mark.xdist_group("bazel")]


class Workspace:
    """A copy of examples/bazel. Tests add packages to it, and so share one server and one download of the wheels."""

    def __init__(self, launcher, folder):
        self.root = copy_of_checkout(folder / "checkout") / "examples/bazel"
        # The server also ends by itself, should pytest be killed.
        self._command = [launcher, f"--output_base={folder / 'output'}", "--max_idle_secs=300"]

    def bazel(self, *arguments, **options):
        return run(*self._command, *arguments, cwd=self.root, **options)

    def aquery(self, *arguments):
        """Standard output alone, as progress messages could land in the middle of it."""
        return subprocess.check_output([*self._command, "aquery", *arguments], cwd=self.root, text=True)

    def add_package(self, name, *, namespace="sofie::scale", attributes=""):
        folder = self.root / name
        folder.mkdir()
        save_scaling_program(folder, namespace)
        (folder / "BUILD.bazel").write_text(f"""
load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_sofie//bazel:defs.bzl", "sofie_model")

sofie_model(name = "scale", src = "scale.onnx", {attributes})
cc_binary(name = "main", srcs = ["main.cxx"], deps = [":scale"])
""")
        return folder


@pytest.fixture(scope="module", params=["bazel7", "bazel8"])
def workspace(request, tmp_path_factory):
    workspace = Workspace(tool(f"bazel/{request.param}"), tmp_path_factory.mktemp(request.param))
    yield workspace
    # This stops the server too.
    workspace.bazel("clean", "--expunge")


def test_the_example_passes(workspace):
    assert "1 test passes" in workspace.bazel("test", "//:all")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_users_flags_do_not_break_the_model(workspace, compiler):
    flags = [f"--copt={flag}" for flag in HOSTILE_FLAGS]
    assert "1 test passes" in workspace.bazel("test", f"--repo_env=CC={compiler}", *flags, "//:all")


def test_the_model_is_optimised_cxx17_whatever_the_user_asks(workspace):
    output = workspace.aquery(
        "--output=jsonproto", "--copt=-O0", "--cxxopt=-std=c++14", "mnemonic(CppCompile, //:tagger)"
    )
    graph = json.loads(output)
    (action,) = graph["actions"]
    assert last_flag(action["arguments"], "-O") == "-O2"
    assert last_flag(action["arguments"], "-std=") == "-std=c++17"


def test_changed_external_data_rebuilds_the_model(workspace):
    folder = workspace.add_package("external_data", attributes='data = ["scale.data"]')
    save_scaling_model(folder, 2, external=True)
    assert "factor 2\n" in workspace.bazel("run", "//external_data:main")
    change_external_factor(folder, 3)
    output = workspace.bazel("run", "--subcommands", "//external_data:main")
    assert "factor 3\n" in output
    assert "Compiling external_data/scale.cxx" in output
    assert "Compiling external_data/main.cxx" not in output


def test_the_generator_cannot_read_undeclared_data(workspace):
    save_scaling_model(workspace.add_package("undeclared"), 2, external=True)
    output = workspace.bazel("build", "//undeclared:scale", succeeds=False)
    assert "cannot read its data file undeclared/scale.data" in output


def test_a_broken_model_fails_until_it_is_fixed(workspace):
    folder = workspace.add_package("broken")
    (folder / "scale.onnx").write_text("not a model")
    output = workspace.bazel("build", "//broken:main", succeeds=False)
    assert "sofiegen: broken/scale.onnx: this is not an ONNX, XGBoost, LightGBM or TMVA model" in output
    assert "Traceback" not in output
    save_scaling_model(folder, 5)
    assert "factor 5\n" in workspace.bazel("run", "//broken:main")


def test_a_forest_is_a_source_like_any_other(workspace):
    save_forest(workspace.add_package("forest"))
    assert "factor 4\n" in workspace.bazel("run", "//forest:main")


def test_the_namespace_can_be_chosen(workspace):
    folder = workspace.add_package("named", namespace="reco::calo", attributes='namespace = "reco::calo"')
    save_scaling_model(folder, 7)
    assert "factor 7\n" in workspace.bazel("run", "//named:main")


def test_an_unusable_python_is_named(workspace):
    output = workspace.bazel("build", "--repo_env=SOFIE_PYTHON=/no/such/python", "//:tagger", succeeds=False)
    assert "needs Python 3.11 or later with pip, and tried /no/such/python" in output


def test_the_example_has_the_quickstarts_model():
    assert (ROOT / "examples/bazel/tagger.onnx").read_bytes() == (ROOT / "examples/quickstart/tagger.onnx").read_bytes()


def test_the_module_has_the_packages_version():
    assert re.search(r'version = "(.*)"', (ROOT / "MODULE.bazel").read_text())[1] == PROJECT["version"]


@pytest.mark.parametrize("requirement", [Requirement(text) for text in PROJECT["dependencies"]], ids=str)
def test_the_lock_satisfies_the_packages_dependencies(requirement):
    lock = (ROOT / "bazel/private/requirements.txt").read_text()
    versions = re.findall(rf"^{requirement.name}==(\S+)", lock, re.MULTILINE)
    assert versions
    assert all(version in requirement.specifier for version in versions)
