"""The verifier catches each kind of broken graph and program. conftest.py runs it on all the sound ones."""

from dataclasses import dataclass, replace

import pytest

from sofiegen.backends import TARGETS
from sofiegen.ir.dtypes import FLOAT32, INT64
from sofiegen.ir.expression import Apply, Function, Literal, Product
from sofiegen.ir.graph import Graph
from sofiegen.ir.index import DEPTH, Index, along, subscript_axis
from sofiegen.ir.primitives import Concat, Input, MatMul, Prepared, Reduce, Reduction
from sofiegen.ir.program import Chain, Memory, Repeat
from sofiegen.ir.size import symbol
from sofiegen.ir.tensor import Alias, Lookup, Map, Tensor
from sofiegen.ir.verify import MalformedError, verify
from sofiegen.lowering.lower import lower
from sofiegen.passes import TargetPasses, optimise
from sofiegen.readers import read
from support.models import Builder, mlp

N = symbol("N")
X, AT = Tensor((N, 4), FLOAT32, Input(), "x"), Tensor((N, 4), INT64, Input(), "at")
ROW, COLUMN, SUMMED = along(0, N), along(1, 4), along(DEPTH, 4)


@dataclass(frozen=True)
class Special(Prepared):
    elements: int = 1


def graph_with(primitive):
    return Graph({"x": X, "at": AT}, {"y": Tensor((N, 4), FLOAT32, primitive, "y")}, {}, [])


BROKEN = {
    "Map 'y': it reads 'x' with the wrong rank": Map(X.at([ROW])),
    "along an axis that it does not have": Map(X.at([ROW, SUMMED])),
    r"elements 1 to 4 \* N of 'x'": Map(X.at([ROW, COLUMN + Index(start=1)])),
    "elements -3 to": Map(X.at([ROW, COLUMN * -1])),
    "it holds float32, but computes int64": Map(AT.at()),
    "add has the wrong operands": Map(Apply(Function.ADD, (X.at(), AT.at()))),
    "exp has the wrong operands": Map(Apply(Function.EXP, (X.at(), X.at()))),
    "bit_not has the wrong operands": Map(Apply(Function.BIT_NOT, (X.at(),))),
    "where has the wrong operands": Map(Apply(Function.WHERE, (X.at(), X.at(), X.at()))),
    "outside an epilogue": Map(Product()),
    "a subscript is not checked": Map(Lookup(X.at([along(subscript_axis(0), N), COLUMN]), (AT.at(),))),
    "its parts do not add up": Concat(1, (2, 1), (X.at(), X.at())),
    "its epilogue is not in float32": Reduce(Reduction.SUM, 4, X.at([ROW, SUMMED]), AT.at()),
    "it reaches 'x' along an axis": MatMul(4, X.at([ROW, SUMMED]), X.at([ROW, SUMMED]), X.at([ROW, SUMMED])),
    "an operand is not a load": MatMul(4, X.at([ROW, SUMMED]), Literal(1.0)),
    "it changes the type of its source": Alias(AT.at()),
    "it needs 'x' as a whole": Alias(X.at([ROW, Index()])),
    "not among the graph's inputs": Map(replace(X).at()),
    "the target has not declared it": Special(),
}


@pytest.mark.parametrize("problem", BROKEN)
def test_a_broken_graph(problem):
    with pytest.raises(MalformedError, match=problem):
        verify(graph_with(BROKEN[problem]))


def test_a_targets_primitive_passes_once_it_is_declared():
    verify(graph_with(Special()), [Special])


def program_of(model, target=None):
    network = read(model)
    return optimise(lower(network, network.outputs, {}, {}), target or TargetPasses())


def test_a_broken_pass_fails_any_test_that_runs_it():
    def forget_the_inputs(graph):
        return replace(graph, inputs={})

    with pytest.raises(MalformedError, match="after forget_the_inputs"):
        program_of(mlp(), TargetPasses(after_fusion=(forget_the_inputs,)))


def in_one_slot(memory):
    return Memory([[size for slot in memory.slots for size in slot]], dict.fromkeys(memory.slot_of, 0))


DAMAGE = {
    "which is not there by then": lambda p: {"steps": p.steps[::-1]},
    "reads 'c0', which is not there": lambda p: {"kept": p.kept[1:]},
    "kept that is not computed on load": lambda p: {"on_load": p.on_load[1:]},
    "depends on the call": lambda p: {"on_load": [*p.on_load, p.steps[0]]},
    "no step writes an output": lambda p: {"steps": p.steps[:-1]},
    "takes the slot of": lambda p: {"memory": in_one_slot(p.memory)},
    "needs either a slot or": lambda p: {"memory": Memory([], {})},
    "larger than its slot": lambda p: {"memory": replace(p.memory, slots=[[0]] * len(p.memory.slots))},
    "no memory of its own": lambda p: {"graph": replace(p.graph, outputs=p.graph.inputs)},
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_a_broken_program(problem):
    program = program_of(mlp())
    with pytest.raises(MalformedError, match=problem):
        verify(replace(program, **DAMAGE[problem](program)))


def test_a_size_is_measured_before_it_is_used():
    b = Builder()
    program = program_of(b.model(b.Range(0, b.ArgMax(b.input("x", [5]), keepdims=0), 1)))
    measure = next(step for step in program.steps if step in program.graph.measures)
    with pytest.raises(MalformedError, match="not measured by then"):
        verify(replace(program, steps=[*(step for step in program.steps if step is not measure), measure]))


def test_the_slots_of_a_chain():
    target = TARGETS["cpu"].lowering().passes
    program = program_of(mlp(), target)
    steps = [replace(x, memory=in_one_slot(x.memory)) if isinstance(x, Chain) else x for x in program.steps]
    with pytest.raises(MalformedError, match="takes the slot of"):
        verify(replace(program, steps=steps), target.primitives)


def test_the_body_of_a_loop():
    b = Builder()
    program = program_of(b.model(b.RNN(b.input("x", [5, 2, 3]), b.weight(1, 4, 3), b.weight(1, 4, 4), hidden_size=4)))
    steps = [replace(x, body=replace(x.body, steps=[])) if isinstance(x, Repeat) else x for x in program.steps]
    with pytest.raises(MalformedError, match="no step writes an output"):
        verify(replace(program, steps=steps))
