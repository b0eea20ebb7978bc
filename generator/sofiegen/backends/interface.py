"""The C++ signatures of a model's Session, which every back end shares."""

from dataclasses import dataclass

from sofiegen.backends.cpp import Names, type_name
from sofiegen.ir.graph import Graph
from sofiegen.ir.size import Size, render
from sofiegen.ir.tensor import Tensor


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str


def declare(parameters: list[Parameter]) -> str:
    return ", ".join(f"{parameter.type} {parameter.name}" for parameter in parameters)


def forward(parameters: list[Parameter]) -> str:
    return ", ".join(parameter.name for parameter in parameters)


class Interface:
    def __init__(self, graph: Graph, namespace: str, feature_names: tuple[str, ...]) -> None:
        self.feature_names = feature_names
        self.graph = graph
        self.namespace = namespace
        names = Names()
        self._size_names = {name: names.new("n", name) for name in graph.sizes.values()}
        self.sizes = [Parameter("std::size_t", name) for name in self._size_names.values()]
        self.inputs = [Parameter("const float*", names.new("in", name)) for name in graph.inputs]
        self.outputs = [
            Parameter(f"{type_name(y.dtype)}*", names.new("out", name)) for name, y in graph.outputs.items()
        ]

        # As in SOFIE, each dynamic size comes just before the first input that uses it.
        self.arguments: list[Parameter] = []
        unplaced = dict(zip(graph.sizes, self.sizes, strict=True))
        for tensor, parameter in zip(graph.inputs.values(), self.inputs, strict=True):
            self.arguments += [unplaced.pop(size) for size in tensor.shape if size in unplaced]
            self.arguments.append(parameter)

    @property
    def result_type(self) -> str:
        vectors = self.output_vectors
        if len(set(vectors)) > 1:
            return f"std::tuple<{', '.join(vectors)}>"
        return vectors[0] if len(vectors) == 1 else f"std::vector<{vectors[0]}>"

    @property
    def output_vectors(self) -> list[str]:
        return [f"std::vector<{type_name(tensor.dtype)}>" for tensor in self.graph.outputs.values()]

    @property
    def has_one_event_call(self) -> bool:
        """Whether the only dynamic size is a batch: one that stands only at the front of a shape."""
        inner = {size for tensor in self.graph.inputs.values() for size in tensor.shape[1:]}
        return len(self.sizes) == 1 and inner.isdisjoint(self.graph.sizes)

    def size(self, size: Size, cast: str = "{}") -> str:
        return render(size, lambda name: cast.format(self._size_names[name]))

    def pointers(self) -> dict[Tensor, str]:
        """The parameter that holds each input's and each output's memory."""
        tensors = [*self.graph.inputs.values(), *(tensor.storage for tensor in self.graph.outputs.values())]
        return {tensor: parameter.name for tensor, parameter in zip(tensors, self.inputs + self.outputs, strict=True)}
