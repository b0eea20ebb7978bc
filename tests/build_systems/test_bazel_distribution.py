"""The module as others take it: through the registry, a vendor folder, Stardoc or `bazel run`."""

import re
import shutil
from contextlib import closing

import numpy as np
import pytest

import sofiegen
from build_systems.bazel_workspace import IN_ONE_PROCESS, Workspace, bazel8_only
from build_systems.projects import save_keras_files, save_scaling_model
from support.tools import ROOT, copy_of_checkout, tool

pytestmark = IN_ONE_PROCESS

PRESUBMIT = (ROOT / ".bcr/presubmit.yml").read_text()


def presubmit_targets(key):
    (items,) = re.findall(rf"{key}:\n((?: +- .*\n)+)", PRESUBMIT)
    return re.findall(r'- "?([^"\n]+)', items)


def test_the_presubmits_targets_build(workspace):
    workspace.bazel("build", *presubmit_targets("build_targets"))


def test_the_bzl_library_has_all_that_the_rules_load(workspace):
    """This is the rule under Stardoc. It fails if a loaded file is not in its deps."""
    library = 'src = "@rules_sofie//bazel:defs.bzl", deps = ["@rules_sofie//bazel:defs"]'
    workspace.add_package("stardoc", f'starlark_doc_extract(name = "docs", {library})')
    workspace.bazel("build", "//stardoc:docs")
    assert b"sofie_plugin" in workspace.output("stardoc/docs.binaryproto").read_bytes()


@bazel8_only
def test_the_generator_runs_in_the_users_folder(workspace):
    """A Keras file takes a second Python process, and --header-only reads the runtime."""
    folder = workspace.root / "by hand"
    folder.mkdir()
    save_keras_files(folder)
    flags = ["--initializers=net.h5.gz", "--header-only", "--name=net", "-o", "made"]
    workspace.bazel("run", "@rules_sofie//:sofiegen", "--", "generate", "net.json.gz", *flags, folder=folder)
    expected = sofiegen.generate(
        folder / "net.json.gz", folder / "expected", initializers=folder / "net.h5.gz", header_only=True, name="net"
    )
    assert (folder / "made/net.hxx").read_text() == expected.header.read_text()


@bazel8_only
@pytest.mark.all
def test_the_generator_starts_the_users_compiler(workspace, tmp_path):
    save_scaling_model(tmp_path, 2)
    x = np.ones((1, 1), "f")
    command = ["run", "@rules_sofie//:sofiegen", "--", "verify", tmp_path / "scale.onnx", "--against"]
    for factor in (2, 3):
        np.savez(tmp_path / "reference.npz", **{"one/in/x": x, "one/out/y": factor * x})
        compiler = {"CXX": str(ROOT / "tests/support/quick_cxx")}
        workspace.bazel(*command, tmp_path / "reference.npz", env=compiler, succeeds=factor == 2)


@pytest.mark.all
def test_the_registrys_test_module_passes_offline_from_a_vendor_folder_that_has_moved(tmp_path):
    launcher, vendor, targets = tool("bazel/bazel8"), "--vendor_dir=vendored", presubmit_targets("test_targets")
    with closing(Workspace(launcher, copy_of_checkout(tmp_path / "online"), tmp_path / "first")) as online:
        assert f"module_path: {online.root.relative_to(online.checkout)}\n" in PRESUBMIT
        online.bazel("vendor", vendor, *targets)
    shutil.move(online.checkout, tmp_path / "moved")
    with closing(Workspace(launcher, tmp_path / "moved", tmp_path / "second")) as offline:
        no_index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "", "PIP_CONFIG_FILE": "/dev/null"}
        assert "3 tests pass" in offline.bazel("test", vendor, *targets, env=no_index)
    # Another machine has another Python, or none. So no absolute path may decide whether the copy is up to date.
    (marker,) = (offline.root / "vendored").glob("@*sofie_python.marker")
    assert "FILE:@@" in marker.read_text() and "FILE:/" not in marker.read_text()
