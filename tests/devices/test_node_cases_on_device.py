"""ONNX's own cases give a device the verdicts that they give the CPU, where none is wrong."""

import random

import pytest

from support.devices import Build
from support.node_cases import all_cases, run_cases, surprises

SHARDS = 8
LINES_IN_A_UNIT = 12000


def check(build, cases):
    with build.environment():
        results = run_cases(cases, LINES_IN_A_UNIT, backend=build.backend)
    assert not surprises(results)


def by_opset(case):
    return str(case.model.opset_import)


@pytest.mark.ci
def test_a_sample(device):
    """Of one opset, which makes one translation unit."""
    cases = [case for case in all_cases() if [each.version for each in case.model.opset_import] == [22]]
    check(Build(device), random.Random(0).sample(cases, 40))


@pytest.mark.all
@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_case(device, shard):
    cases = sorted(all_cases(), key=by_opset)
    size = -(-len(cases) // SHARDS)
    check(Build(device), cases[shard * size : (shard + 1) * size])
