"""Bazel in other checkouts and on other machines."""

import json
import shutil

import pytest

from build_systems.bazel_workspace import (
    IN_ONE_PROCESS,
    Spawn,
    Workspace,
    bazel8_only,
    remote_server,
    work,
)
from build_systems.projects import (
    save_scaling_model,
)
from support.tools import run

pytestmark = IN_ONE_PROCESS


@pytest.fixture(scope="module")
def elsewhere(workspace, tmp_path_factory):
    """A second checkout, with a server and wheels of its own."""
    folder = tmp_path_factory.mktemp("elsewhere")
    elsewhere = Workspace(workspace.launcher, shutil.copytree(workspace.checkout, folder / "a copy"), folder / "out")
    yield elsewhere
    elsewhere.close()


def check_cache(workspace, elsewhere, flag, runner):
    package = runner.replace(" ", "_")
    for each in (workspace, elsewhere):
        save_scaling_model(each.add_program(package, rules='sofie_model_test(name = "test", model = ":scale")'), 9)
    built = workspace.spawns(flag, f"//{package}:all")
    assert {"SofieGenerate", "SofieHarness", "CppCompile", "CppLink"} <= {spawn.mnemonic for spawn in built}
    assert elsewhere.spawns(flag, f"//{package}:all") == [spawn._replace(runner=runner) for spawn in built]
    assert run(elsewhere.output(f"{package}/main")) == "factor 9\n"


def test_another_checkout_gets_everything_from_a_disk_cache(workspace, elsewhere, tmp_path):
    check_cache(workspace, elsewhere, f"--disk_cache={tmp_path}", "disk cache hit")


@bazel8_only
def test_another_checkout_gets_everything_from_a_remote_cache(workspace, elsewhere):
    with remote_server() as address:
        check_cache(workspace, elsewhere, f"--remote_cache={address}", "remote cache hit")


def test_another_checkout_builds_the_same_bytes(workspace, elsewhere):
    """Each run of the generator also has a hash seed of its own."""
    rules = """
        sofie_model(name = "in_file", src = "tagger.onnx", weights = "file")
        sofie_model(name = "inline", src = "tagger.onnx", header_only = True)
    """
    files = ["in_file.cxx", "in_file.hxx", "same.in_file.safetensors", "inline.hxx", "libin_file.lo"]
    for each in (workspace, elsewhere):
        shutil.copy(each.root / "tagger.onnx", each.add_package("same", rules))
        assert ("SofieGenerate", "//same:inline") in work(each.spawns("//same:all"))
    for name in files:
        assert elsewhere.output(f"same/{name}").read_bytes() == workspace.output(f"same/{name}").read_bytes(), name


@bazel8_only
def test_the_generator_runs_on_a_remote_executor_that_has_no_python(workspace):
    rules = 'sofie_model(name = "inline", src = "scale.onnx", data = ["scale.data"], header_only = True)'
    save_scaling_model(workspace.add_program("remote", 'data = ["scale.data"]', rules=rules), 7, external=True)
    with remote_server() as address:
        # The executor has no compiler either.
        flags = [f"--remote_executor={address}", "--spawn_strategy=sandboxed", "--strategy=SofieGenerate=remote"]
        spawns = workspace.spawns(*flags, "//remote:all")
    assert {Spawn("SofieGenerate", f"//remote:{name}", "remote") for name in ("scale", "inline")} < {*spawns}
    assert run(workspace.output("remote/main")) == "factor 7\n"


def test_the_generators_environment_is_the_same_for_every_user(workspace):
    mine = ["--action_env=LC_ALL=de_DE.UTF-8", "--action_env=PYTHONPATH=/mine"]
    graph = json.loads(workspace.query("aquery", "--output=jsonproto", *mine, "mnemonic(SofieGenerate, //:tagger)"))
    (action,) = graph["actions"]
    assert not {variable["key"] for variable in action["environmentVariables"]} & {"LC_ALL", "PATH", "PYTHONPATH"}


def test_an_unusable_python_is_named(elsewhere):
    """Last, and not in the workspace that others share, which would then have to fetch its wheels again."""
    output = elsewhere.bazel("build", "--repo_env=SOFIE_PYTHON=/no/such/python", "//:tagger", succeeds=False)
    assert "needs Python 3.11 or later with pip, and tried /no/such/python" in output
