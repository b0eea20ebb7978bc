import functools

import pytest

from sofiegen import isolated
from support.tools import ROOT

_PARSED_ONCE = functools.lru_cache(64)(isolated.parsed)


@pytest.fixture(autouse=True)
def each_file_parsed_once(monkeypatch):
    """Most tests read the same few files, and each reading starts a process."""
    monkeypatch.setattr(isolated, "parsed", _PARSED_ONCE)


@pytest.fixture(scope="session")
def keras(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_BACKEND", "torch")
        patch.setenv("KERAS_HOME", str(tmp_path_factory.mktemp("keras")))
        import keras

        yield keras


@pytest.fixture
def quick_compiler(monkeypatch):
    monkeypatch.setenv("CXX", str(ROOT / "tests/support/quick_cxx"))
