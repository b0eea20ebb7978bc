"""RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import sofiegen
from support.models import Builder, assert_close, check, onnx_runtime, random_inputs

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FEATURES, HIDDEN = 3, 5


def layer(b, kind, x="x", *, bias=True, lengths="", initial=("", ""), peepholes=False, **attributes):
    """The names of all its outputs."""
    count, width = 1 + (attributes.get("direction") == "bidirectional"), GATES[kind] * HIDDEN
    states = 1 + (kind == "LSTM")
    inputs = [x, b.weight(count, width, FEATURES), b.weight(count, width, HIDDEN)]
    inputs += [b.weight(count, 2 * width) if bias else "", lengths, *initial[:states]]
    inputs += [b.weight(count, 3 * HIDDEN)] if peepholes else []
    last = [f"state{len(b.nodes)}_{number}" for number in range(states)]
    return [getattr(b, kind)(*inputs, extra_outputs=last, **{"hidden_size": HIDDEN, **attributes}), *last]


def builder(length="L", batch="N", opset=22):
    b = Builder(opset)
    b.input("x", [length, batch, FEATURES])
    return b


def feeds(model, *sizes):
    return [random_inputs(model, L=length, N=batch) for length, batch in sizes]


def test_reverse_with_hard_sigmoid_gates_and_dynamic_length_and_batch():
    b = builder()
    gates = {"activation_alpha": [0.3], "activation_beta": [0.4], "direction": "reverse"}
    model = b.model(
        *layer(b, "LSTM", activations=["HardSigmoid", "Tanh", "Tanh"], **gates),
        *layer(b, "GRU", activations=["HardSigmoid", "Tanh"], **gates),
        *layer(b, "RNN", activations=["HardSigmoid"], **gates),
    )
    check(model, feeds(model, (4, 1), (1, 3), (7, 19)))
    compiled = sofiegen.compile(model)
    for length, batch in [(0, 2), (3, 0)]:
        outputs = compiled.run({"x": np.ones((length, batch, FEATURES), "f")})
        assert {y.shape for y in outputs.values()} == {(length, 1, batch, HIDDEN), (1, batch, HIDDEN)}
        assert not any(y.any() for y in outputs.values())


@pytest.mark.parametrize("kind", ["LSTM", *(pytest.param(kind, marks=pytest.mark.all) for kind in ("GRU", "RNN"))])
@pytest.mark.ci
def test_sequence_lens_in_both_directions(kind):
    b = builder()
    initial = [b.input(name, [2, "N", HIDDEN]) for name in "hc"]
    lengths = b.input("lengths", ["N"], onnx.TensorProto.INT32)
    model = b.model(*layer(b, kind, direction="bidirectional", lengths=lengths, initial=initial))
    inputs = random_inputs(model, L=4, N=5)
    check(model, [inputs | {"lengths": np.array(given, "i")} for given in ([4, 1, 0, 3, 2], [2] * 5, [0] * 5)])
    compiled = sofiegen.compile(model)
    for wrong in (5, -1):
        with pytest.raises(ValueError, match=kind):
            compiled.run(inputs | {"lengths": np.array([1, wrong, 1, 1, 1], "i")})


@pytest.mark.ci
def test_attributes():
    b = builder(opset=7)
    initial = [b.input(name, [1, "N", HIDDEN]) for name in "hc"]
    model = b.model(
        *layer(b, "LSTM", peepholes=True, clip=0.4, initial=initial),
        *layer(b, "LSTM", peepholes=True, input_forget=1, bias=False, initial=["", "c"]),
        *layer(b, "GRU", linear_before_reset=1, clip=0.7, initial=initial),
        *layer(b, "GRU", linear_before_reset=1, bias=False),
        *layer(b, "GRU", clip=0.7),
        *layer(b, "RNN", clip=0.5, activations=["Tanh", "Tanh"], initial=initial),
    )
    check(model, feeds(model, (5, 1), (3, 4)))


@pytest.mark.all
def test_only_activations_with_parameters_use_them_up():
    b = builder(4, 2)
    both = {"direction": "bidirectional", "activation_alpha": [0.3, 0.7, 0.1, 0.6], "activation_beta": [0.2, 0.9]}
    model = b.model(
        *layer(b, "LSTM", activations=["Sigmoid", "LeakyRelu", "Affine", "Softsign", "Elu", "ScaledTanh"], **both),
        *layer(b, "GRU", activations=["Relu", "ThresholdedRelu", "HardSigmoid", "Softplus"], **both),
        *layer(b, "GRU", activations=["HardSigmoid", "LeakyRelu"]),
    )
    check(model, feeds(model, (4, 2)), 1e-4)


@pytest.mark.all
@pytest.mark.parametrize("kind", GATES)
def test_batch_first_and_float64(kind):
    """ONNX Runtime has neither, so it runs the usual layout in float32."""

    def built(layout):
        b = builder()
        initial = [b.input(name, [2, "N", HIDDEN]) for name in "hc"]
        x, *initial = (b.Transpose(name, perm=[1, 0, 2]) if layout else name for name in ["x", *initial])
        y, *last = layer(b, kind, x, direction="bidirectional", layout=layout, initial=initial)
        y = b.Transpose(y, perm=[1, 2, 0, 3] if layout else [0, 1, 2, 3], output="y")
        order = [layout, 1 - layout, 2]
        return b.model(y, *(b.Transpose(state, perm=order, output=f"last{k}") for k, state in enumerate(last)))

    model = built(1)
    (inputs,) = feeds(model, (4, 3))
    expected = onnx_runtime(built(0), inputs)
    assert_close(sofiegen.compile(model).run(inputs), expected)
    for value in model.graph.input:
        value.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    for weight in model.graph.initializer:
        weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).astype("d"), weight.name))
    actual = sofiegen.compile(model).run({name: x.astype("d") for name, x in inputs.items()})
    assert_close(actual, {name: y.astype("d") for name, y in expected.items()})


def test_a_clip_of_zero_and_float_lengths_mean_what_they_do_in_sofie():
    def model(element_type, **attributes):
        b = builder(3, 2)
        lengths = b.input("lengths", [2], element_type)
        return b.model(*(name for kind in GATES for name in layer(b, kind, lengths=lengths, **attributes)))

    standard, compiled = model(onnx.TensorProto.INT32), sofiegen.compile(model(onnx.TensorProto.FLOAT, clip=0.0))
    inputs = random_inputs(standard) | {"lengths": np.array([3, 1], np.int32)}
    assert_close(compiled.run(inputs), onnx_runtime(standard, inputs))
    with pytest.raises(ValueError, match="outside"):
        compiled.run(inputs | {"lengths": [3, 1.5]})


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"direction": "up"}, "direction is 'up'"),
        ({"hidden_size": 4}, "W has shape"),
        ({"layout": 2}, "layout 0 or 1"),
        ({"clip": -1.0}, "positive clip"),
        ({"activations": ["Tanh"]}, "needs 2"),
        ({"activations": ["Tanh", "Gelu"]}, "gelu"),
        ({"activations": ["Tanh", "Affine"]}, "no default"),
    ],
)
def test_refusals(attributes, message):
    b = builder()
    with pytest.raises(sofiegen.ModelError, match=message):
        sofiegen.compile(b.model(*layer(b, "GRU", **attributes)))
