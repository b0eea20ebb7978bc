from dataclasses import replace

import pytest

from sofiegen import passes, weights
from sofiegen.ir.verify import verify
from sofiegen.weights.metadata import metadata_of

TIERS = ["default", "ci", "all"]


def pytest_addoption(parser):
    parser.addoption("--tier", choices=TIERS, default="default", help="each tier includes the ones before it")
    parser.addoption("--after", choices=TIERS, help="leaves out the tests of this tier, as they have run already")
    parser.addoption("--device", choices=["sycl", "cuda"], default="sycl", help="what tests/devices runs models on")


def pytest_configure(config):
    config.addinivalue_line("markers", "ci: needs a tool that .ci/run installs, or takes long")
    config.addinivalue_line("markers", "all: the rest of a long suite, of which CI runs a sample")
    config.addinivalue_line("markers", "sycl: in tests/devices, and not for --device cuda")


def pytest_collection_modifyitems(config, items):
    first = TIERS.index(config.getoption("after")) + 1 if config.getoption("after") else 0
    tiers = TIERS[first : TIERS.index(config.getoption("tier")) + 1]

    def is_wanted(item):
        tier = next(filter(item.get_closest_marker, reversed(TIERS)), "default")
        return tier in tiers and (config.getoption("device") == "sycl" or not item.get_closest_marker("sycl"))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFIE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SOFIE_ISA", raising=False)
        yield


@pytest.fixture
def without_source_hash(monkeypatch):
    """For a test that two different files give one model, byte for byte."""
    monkeypatch.setattr(weights, "metadata_of", lambda network: metadata_of(replace(network, source_sha256="")))


@pytest.fixture(scope="session", autouse=True)
def verified_passes():
    """Every model that a test generates in this process is checked after each pass."""

    def check(stage):
        try:
            verify(stage.result, stage.primitives)
        except AssertionError as error:
            error.add_note(f"after {stage.after}, in {stage.part or 'the model'}")
            raise

    passes.watchers.append(check)
    yield
    passes.watchers.remove(check)
