"""This project as the build systems meet it. Tests share these, and may change only a workspace."""

import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from build_systems.bazel_workspace import Workspace
from build_systems.builds import CMake, FetchingCMake, Meson
from support.tools import copy_of_checkout, run, tool


@pytest.fixture(scope="session")
def sofie_repository(tmp_path_factory):
    """A repository for the examples' wraps to clone."""
    checkout = copy_of_checkout(tmp_path_factory.mktemp("sofie") / "a checkout")
    git = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Copy the checkout")
    return checkout


@pytest.fixture(scope="session")
def sofie_prefix(tmp_path_factory, sofie_repository):
    """An environment in which pip has installed the project. It borrows the dependencies from ours."""
    prefix = tmp_path_factory.mktemp("prefix")
    venv.create(prefix, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", "--no-deps", sofie_repository)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return prefix


@pytest.fixture
def meson(tmp_path, sofie_repository):
    return Meson(tmp_path / "a project", sofie_repository)


@pytest.fixture
def cmake(tmp_path, sofie_prefix):
    return CMake(tmp_path / "a project", sofie_prefix)


@pytest.fixture
def make(tmp_path, sofie_prefix):
    """CMake with Makefiles, in place of Ninja."""
    return CMake(tmp_path / "a project", sofie_prefix, "Unix Makefiles")


@pytest.fixture
def fetching(tmp_path, sofie_repository):
    return FetchingCMake(tmp_path / "a project", sofie_repository)


@pytest.fixture
def project(request):
    """One of the four above, by name."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["bazel8", pytest.param("bazel7", marks=pytest.mark.all)])
def workspace(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    workspace = Workspace(tool(f"bazel/{request.param}"), copy_of_checkout(folder / "checkout"), folder / "output")
    yield workspace
    workspace.close()
