import importlib

import pytest


@pytest.fixture(scope="session")
def torch():
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def files():
    return importlib.import_module("support.pytorch_files")


@pytest.fixture(scope="session")
def program(torch, files):
    """A .pt2 file with a dynamic batch."""
    return files.saved(files.dense().eval(), "export", torch.randn(3, 4))
