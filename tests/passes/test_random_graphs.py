"""Random graphs agree with ONNX Runtime, with every out-of-bounds access and compiler warning fatal."""

import pytest

from support.models import NATIVE_LEVELS, assert_close, check, onnx_runtime
from support.programs import SANITIZE, Program
from support.random_graph import random_graph
from support.random_structured_graph import random_structured_graph


def seeds(first, last, *marks):
    return [pytest.param(seed, marks=marks) for seed in range(first, last)]


@pytest.mark.parametrize("seed", seeds(0, 1) + seeds(1, 3, pytest.mark.ci) + seeds(3, 16, pytest.mark.all))
def test_random_graph(seed):
    check(*random_graph(seed), tolerance=1e-4)


@pytest.mark.parametrize("seed", seeds(0, 2, pytest.mark.ci) + seeds(2, 12, pytest.mark.all))
def test_random_structured_graph(seed):
    check(*random_structured_graph(seed), tolerance=1e-4)


@pytest.mark.parametrize("make", [random_graph, random_structured_graph])
@pytest.mark.parametrize("backend", ["cpu", "blas"])
@pytest.mark.parametrize("seed", seeds(100, 101, pytest.mark.ci) + seeds(101, 106, pytest.mark.all))
def test_random_graph_under_sanitizers(seed, backend, make, tmp_path):
    model, feeds = make(seed)
    program = Program(model, feeds, tmp_path, "clang++", SANITIZE, backend=backend)
    for level in NATIVE_LEVELS:
        for inputs, outputs in zip(feeds, program.run(level), strict=True):
            assert_close(outputs, onnx_runtime(model, inputs), 1e-4, level)
