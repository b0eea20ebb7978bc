"""Under --reproducible, production models give the same bits with each compiler, on each CPU and in any batch."""

import numpy as np
import pytest

from sofiegen import readers
from support.models import assert_close, mlp, onnx_runtime, random_inputs, read_reference, saved
from support.programs import Program, run_at_every_level
from support.real_models import MODELS, STRUCTURED, TOLERANCE, forests, path_of, references
from support.tools import folder_from_environment

STATIC = ["-O2", "-static"]
GROUPS = 6
OTHERS = ["three_layer_bn_pytorch.onnx", "DeepDoubleX_102X_V02_BvL.h5"]
# Wide tiles, narrow ones and single events at each level. Emulators are too slow for that many of a large network.
EVENTS, EVENTS_OF_A_LARGE_MODEL = (1, 11, 37), (1, 3)


def as_bytes(results):
    return [values.tobytes() for outputs in results for values in outputs.values()]


class Case:
    """The calls: the first case of the reference, and then, if its events are independent, those in other batches."""

    def __init__(self, path, feeds, expected, batches=EVENTS):
        self.path, self.expected = path, expected
        self.feeds, self.orders = [feeds], []
        self.batches = batches

    def build(self, folder, compiler):
        program = Program(self.path, self.feeds[:1], folder, compiler, STATIC, reproducible=True)
        first = {tensor.shape[0] for tensor in (*program.graph.inputs.values(), *program.graph.outputs.values())}
        if len(first) == 1 and not self.orders:
            events = len(next(iter(self.feeds[0].values())))
            if not isinstance(*first, int):
                self.orders = [(-1 - np.arange(batch)) % events for batch in self.batches]
            elif events > 1:
                self.orders = [np.roll(np.arange(events), 3)]
            self.feeds += [{name: x[order] for name, x in self.feeds[0].items()} for order in self.orders]
        program.write_calls(self.feeds, "calls")
        return program

    def check(self, results):
        whole, *others = results
        if self.expected:
            assert_close(
                {name: whole[name] for name in self.expected}, self.expected, TOLERANCE, f"of {self.path.name}"
            )
        moved = [{name: y[order] for name, y in whole.items()} for order in self.orders]
        assert as_bytes(others) == as_bytes(moved), f"{self.path.name} depends on the batch"


def network_case(name):
    feeds, expected = references(name)
    return Case(path_of(name), feeds[0], expected[0], EVENTS if name in MODELS else EVENTS_OF_A_LARGE_MODEL)


def forest_case(path):
    feeds, expected = read_reference(path)
    return Case(path, *({name: rows[:150] for name, rows in first.items()} for first in (feeds[0], expected[0])))


def other_case(name):
    """These have no reference beside them. Other tests check their values."""
    (path,) = folder_from_environment("SOFIE_MODELS").glob(f"*/{name}")
    shapes = {x.name: [size.dim_value or 2 for size in x.type.tensor_type.shape.dim] for x in readers.read(path).inputs}
    random = np.random.default_rng(0)
    feeds = {name: random.standard_normal(shape, "f") for name, shape in shapes.items()}
    return Case(path, feeds, None, EVENTS_OF_A_LARGE_MODEL)


def assert_same_bits(cases, folder):
    compilers = ("g++", "clang++")
    by_name = {f"{number}{cxx}": (case, cxx) for number, case in enumerate(cases) for cxx in compilers}
    programs = {name: case.build(folder / "x86" / name, cxx) for name, (case, cxx) in by_name.items()}
    results = {case: {} for case in cases}
    for name, level, calls in run_at_every_level(programs, folder / "x86"):
        case, compiler = by_name[name]
        results[case][compiler, level] = calls
    for case, found in results.items():
        arm = case.build(folder / "arm", "aarch64-linux-gnu-g++").run("baseline", ["qemu-aarch64"])
        case.check(arm)
        assert len(found) == 6
        assert [way for way, calls in found.items() if as_bytes(calls) != as_bytes(arm)] == [], case.path.name


@pytest.mark.ci
def test_a_sample(tmp_path):
    model = mlp(widths=(31, 32, 47, 49, 103, 17, 200, 3))  # On both sides of each depth where a sum gets more runs.
    feeds = random_inputs(model, N=40)
    made_up = Case(saved(model, tmp_path / "mlp.onnx"), feeds, onnx_runtime(model, feeds))
    assert_same_bits([network_case("DeepDoubleX_102X_V02_BvL"), made_up], tmp_path)


@pytest.mark.all
@pytest.mark.parametrize("group", range(GROUPS))
def test_every_network(group, tmp_path):
    names = [*MODELS, *STRUCTURED, *OTHERS][group::GROUPS]
    assert_same_bits([(other_case if name in OTHERS else network_case)(name) for name in names], tmp_path)


@pytest.mark.all
@pytest.mark.parametrize("group", range(GROUPS))
def test_every_forest(group, tmp_path):
    assert_same_bits(list(map(forest_case, forests()[group::GROUPS])), tmp_path)
