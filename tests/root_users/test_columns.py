"""What `sofiegen.root.declare` settles before it needs ROOT or a compiler."""

import sys

import pytest

import sofiegen
from sofiegen.options import Options
from sofiegen.pipeline import translate
from sofiegen.root.columns import arrange
from sofiegen.root.each import sizes_of_items, write_ragged_function
from sofiegen.root.function import write_function
from support.models import Builder, mlp
from support.tools import ROOT


def interface_of(source):
    return translate(source, Options(), "model.hxx", "").interface


def taking(*shapes):
    b = Builder()
    return interface_of(b.model(*(b.Relu(b.input(name, shape)) for name, shape in zip("xz", shapes, strict=False))))


def tmva(name):
    return interface_of(ROOT / f"tests/data/tmva/tmva_{name}.weights.xml.gz")


@pytest.mark.parametrize(
    ("shapes", "columns", "message"),
    [
        ([["N", 3]], ["a", "b"], r"input 'x' of shape \[N, 3\]: it does not take 2 columns"),
        ([["N", 3]], ["a"], "it does not take 1 column. "),
        ([[1, 3]], list("abcd"), "it does not take 4 columns"),
        ([["N", 3]], None, "does not name its features"),
        ([["N", 2]], {"a", "b"}, "Give a list of names"),
        ([["N", 2]], ["a", 2], "Give a list of names"),
        ([["N", 2]], [], "Give a list of names"),
        ([["N", 2]], {"y": ["a", "b"]}, r"its inputs are \['x'\]"),
        ([["N", 1], ["N", 1]], ["a", "b"], r"its inputs are \['x', 'z'\]"),
        ([["N", 2, 2]], ["a", "b"], "fit along two of its axes"),
        ([["N", "h", "w"]], "pixels", "cannot give several sizes"),
    ],
)
def test_columns_that_do_not_fit(shapes, columns, message):
    interface = taking(*shapes)
    with pytest.raises(sofiegen.ModelError, match=message):
        write_function(interface, arrange(interface, columns))


@pytest.mark.parametrize(
    ("shape", "each", "message"),
    [
        (["N", "L", 2], {"M": "n"}, r"some of its dynamic sizes, \['N', 'L'\]"),
        (["N", "L", 2], {}, "some of its dynamic sizes"),
        (["N", "L", 2], {"L": 3}, "has 3 for the size 'L'"),
        (["N", "L", 2], {"N": "n"}, "lacks the size 'L'"),
        (["N", "L", 2], {"N": "n", "L": "m"}, "cannot give two of its axes"),
    ],
)
def test_sizes_of_items_that_do_not_fit(shape, each, message):
    interface = taking(shape)
    with pytest.raises(sofiegen.ModelError, match=message):
        write_ragged_function(interface, arrange(interface, ["a", "b"]), list(sizes_of_items(interface, each)))


def test_inputs_that_broadcast_give_a_number_for_numbers():
    b = Builder()
    interface = interface_of(b.model(b.Add(b.input("x", [None, 1]), b.input("z", [None, 1]))))
    lines = write_function(interface, arrange(interface, {"x": ["a"], "z": ["b"]}))
    assert "result<are_numbers<C0, C1>()>" in "".join(lines)


def test_feature_names_are_the_default_and_guard_the_order():
    interface = tmva("grad")
    assert arrange(interface, None)[0].columns == ["x0", "x1", "x2", "x3"]
    assert arrange(interface, ["(x1)", "pt", "x2", "x3"])[0].columns[:2] == ["(x1)", "pt"]
    with pytest.raises(sofiegen.ModelError, match=r"column 0 is 'x1', but its features are \['x0', 'x1'"):
        arrange(interface, ["x1", "x0", "x2", "x3"])


def test_a_models_text_never_becomes_an_expression():
    with pytest.raises(sofiegen.ModelError, match=r"feature 'a\+b' is not a column's name"):
        arrange(tmva("integer_expression"), None)


def test_random_numbers_are_refused():
    b = Builder()
    with pytest.raises(sofiegen.ModelError, match="draws random numbers"):
        arrange(interface_of(b.model(b.RandomNormalLike(b.input("x", ["N", 1])))), ["a"])


def test_without_root(monkeypatch):
    monkeypatch.setitem(sys.modules, "ROOT", None)
    with pytest.raises(sofiegen.BuildError, match="cannot import ROOT"):
        sofiegen.root.declare(mlp(), "x")
