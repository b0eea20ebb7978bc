"""Session::infer_each, which takes many items in flat arrays, each with its own sizes."""

from sofiegen.backends.cpp.grid import counting
from sofiegen.backends.cpp.text import block, string
from sofiegen.backends.session.by_name import fields_of
from sofiegen.backends.session.interface import Interface, Parameter, declare, forward

_ITEM_SIZES = """\
// One number for all items, or the offsets at which each starts and the last ends.
struct ItemSizes {
  ItemSizes(std::size_t size) : same(size) {}
  ItemSizes(const std::vector<std::size_t>& starts) : offsets(&starts) {}
  std::size_t same = 0;
  const std::vector<std::size_t>* offsets = nullptr;
};"""

_FOUND = Parameter("Outputs&", "found")


def ragged_members(interface: Interface, api: str) -> list[str]:
    given = _parameters(interface)
    into = [*given, _FOUND, *interface.seed]
    return [
        "",
        *(_ITEM_SIZES.split("\n") if interface.sizes else []),
        "// What a loop over the items gives. Each input and each output holds one item after another.",
        f"{api}{_result(interface, '')} infer_each_into({declare(into)}) const;",
        *block(
            f"Outputs infer_each({declare(given + interface.seed)}) const",
            ["Outputs found;", f"infer_each_into({forward(into)});", "return found;"],
        ),
    ]


def ragged_definition(interface: Interface, inline: str, scope: str) -> list[str]:
    parameters = declare([*_parameters(interface), _FOUND, *interface.seed])
    body = _appending(interface, scope) if any(interface.grows) else _in_place(interface, scope)
    return block(
        f"[[gnu::cold]] {inline}{_result(interface, 'Session::')} Session::infer_each_into({parameters}) const", body
    )


def _parameters(interface: Interface) -> list[Parameter]:
    sizes = {size: Parameter("ItemSizes", f"each_{size.name}") for size in interface.sizes}
    return [Parameter("std::size_t", "count"), *(sizes.get(each, each) for each in interface.arguments)]


def _result(interface: Interface, owner: str) -> str:
    return f"std::vector<{owner}Shapes>" if any(interface.grows) else "void"


def _for_each_item(interface: Interface, body: list[str]) -> list[str]:
    def size_of_item(size: str, name: str) -> str:
        arguments = f"item, count, each_{size}.same, each_{size}.offsets, {string(name)}"
        return f"const std::size_t {size} = sofie_runtime::size_of_item({arguments});"

    named = zip(interface.sizes, interface.graph.sizes.values(), strict=True)
    return counting("item", "count", [*(size_of_item(size.name, name) for size, name in named), *body])


def _call(interface: Interface) -> str:
    arguments = (f"{each.name} + item" if each in interface.seed else each.name for each in interface.into_parameters)
    return f"infer_into({', '.join(arguments)});"


def _next_inputs(interface: Interface) -> list[str]:
    inputs = zip(interface.inputs, interface.graph.inputs.values(), strict=True)
    return [f"{each.name} += {interface.size(x.count)};" for each, x in inputs]


def _in_place(interface: Interface, scope: str) -> list[str]:
    fields = fields_of(interface)
    counts = dict(
        zip(interface.outputs, (interface.size(y.count) for y in interface.graph.outputs.values()), strict=True)
    )
    adding = [f"totals[{number}] += {count};" for number, count in enumerate(counts.values())]
    lines = [
        f"std::size_t totals[{len(counts)}] = {{}};",
        *_for_each_item(interface, [f"{scope}check_sizes({forward(interface.sizes)});", *adding]),
    ]
    for number, each in enumerate(counts):
        vector = f"found.{fields[each]}"
        lines += [f"{vector}.resize(totals[{number}]);", f"{each.type} {each.name} = {vector}.data();"]
    turn = [
        f"items.add([=, &session = *this] {{ session.{_call(interface)} }});",
        *_next_inputs(interface),
        *(f"{each.name} += {count};" for each, count in counts.items()),
    ]
    return [*lines, f"{scope}Items items;", *_for_each_item(interface, turn), "items.finish();"]


def _appending(interface: Interface, scope: str) -> list[str]:
    """Where the data decides a size, an item's place is known only once the items before it have run."""
    fields, first = fields_of(interface), ["std::vector<Shapes> shapes(count);", "Outputs own;"]
    before, after = [f"{scope}check_sizes({forward(interface.sizes)});"], []
    for each, y, grows in zip(interface.outputs, interface.graph.outputs.values(), interface.grows, strict=True):
        whole, own = f"found.{fields[each]}", f"own.{fields[each]}"
        first.append(f"{whole}.clear();")
        if not grows:
            before.append(f"{own}.resize({interface.size(y.count)});")
        before.append(f"{each.type} {each.name} = {own}{'.data()' * (not grows)};")
        after.append(f"{whole}.insert({whole}.end(), {own}.begin(), {own}.end());")
    turn = [*before, f"shapes[item] = {_call(interface)}", *after, *_next_inputs(interface)]
    return [*first, *_for_each_item(interface, turn), "return shapes;"]
