"""Writes `evaluate` for a ragged call: an entry's items, such as its jets, each with its own sizes."""

from collections.abc import Mapping

from sofiegen.backends.cpp.text import block, string, type_name
from sofiegen.backends.session.interface import Interface, Parameter
from sofiegen.errors import ModelError, located
from sofiegen.ir.size import Size, product, show, symbols_in
from sofiegen.ir.tensor import Tensor
from sofiegen.root.columns import Input
from sofiegen.root.function import adding_call, calls_of, column_numbers, evaluate, listed

_LENGTH = "Give a column with its value for each item"


def sizes_of_items(interface: Interface, each: Mapping[str, str]) -> dict[Size, str]:
    """The column that gives each dynamic size. Any other is a batch, of one item."""
    graph = interface.graph
    if interface.training:
        raise ModelError("a forest takes one object at a time. Leave out `each`, and give a column for each feature.")
    by_name = {name: size for size, name in graph.sizes.items()}
    if not (isinstance(each, Mapping) and each and each.keys() <= by_name.keys()):
        raise ModelError(
            f"`each` is {each!r}. Give a dict from some of its dynamic sizes, {list(by_name)}, to columns."
        )
    for name, column in each.items():
        if not (isinstance(column, str) and column.strip()):
            raise ModelError(f"`each` has {column!r} for the size {name!r}. {_LENGTH}.")
    inner = {size for x in graph.inputs.values() for size in x.shape[1:]}
    if missing := [name for name, size in by_name.items() if size in inner and name not in each]:
        raise ModelError(f"`each` lacks the size {missing[0]!r}. {_LENGTH}, or fix it with `dim`.")
    return {by_name[name]: column for name, column in each.items()}


def write_ragged_function(interface: Interface, inputs: list[Input], sizes: list[Size]) -> list[str]:
    """Its last parameters are the columns of the sizes."""
    graph, numbers = interface.graph, column_numbers(inputs)
    first = sum(map(len, numbers.values()))
    giving = {size: first + number for number, size in enumerate(sizes)}
    ones = graph.sizes.keys() - giving
    values = {size: "1" if size in ones else f"size_of_item(c{giving[size]}, call)" for size in graph.sizes}
    own_sizes = [f"const std::size_t {interface.size(size)} = {value};" for size, value in values.items()]

    def for_each_item(lines: list[str]) -> list[str]:
        return block("for (std::size_t call = 0; call < calls; ++call)", [*own_sizes, *lines])

    before = [f"const std::size_t calls = count_items({listed('c', list(giving.values()))});"]
    counting, filling, results, addresses = [], [], [], {}
    for each, x, parameter in zip(inputs, graph.inputs.values(), interface.inputs, strict=True):
        what, columns = string(f"input {each.name!r} of shape {show(x.shape)}"), listed("c", numbers[each.name])
        with located(f"input {each.name!r} of shape {show(x.shape)}"):
            rows = interface.size(_rows(each))
        before.append(f"Pieces<{parameter.element}> {parameter.name}(calls);")
        counting.append(f"{parameter.name}.add({rows}, {len(each.columns)});")
        filling.append(f"gather_items<{str(each.features_last).lower()}>({what}, {parameter.name}, {columns});")
        addresses[parameter] = f"{parameter.name}.at(call)"
    for y, parameter, grows in zip(graph.outputs.values(), interface.outputs, interface.grows, strict=True):
        if grows:
            before.append(f"std::vector<Growing<{type_name(y.dtype)}>> {parameter.name}(calls);")
        else:
            before.append(f"Pieces<{parameter.element}> {parameter.name}(calls);")
            counting.append(f"{parameter.name}.add({interface.size(y.count)}, 1);")
            filling.append(f"{parameter.name}.make_room();")
        addresses[parameter] = f"&{parameter.name}[call].array" if grows else f"{parameter.name}.at(call)"
        results.append(_result(y, parameter, ones))
    body = [
        *before,
        *for_each_item(counting),
        *filling,
        calls_of(interface),
        *for_each_item([adding_call(interface, addresses)]),
        "all.run(false);",
    ]
    return evaluate(interface, first + len(sizes), body, results)


def _rows(each: Input) -> Size:
    """The values that one item takes from each column."""
    count = product(each.shape)
    if each.objects is not None and each.objects * len(each.columns) != count:
        raise ModelError("a list of columns cannot give two of its axes. Name one column that holds it all.")
    return count if each.objects is None else each.objects


def _result(y: Tensor, parameter: Parameter, ones: set[Size]) -> str:
    """Flat if every item has as many elements."""
    is_flat = symbols_in(y.count) <= ones
    return f"result<false>({parameter.name}.values)" if is_flat else f"nested({parameter.name})"
