"""The C++ signatures of a model's Session, which every back end shares."""

import copy
from dataclasses import dataclass
from functools import cached_property

from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.text import type_name
from sofiegen.ir.graph import Graph
from sofiegen.ir.recording import is_given
from sofiegen.ir.size import Size, render
from sofiegen.ir.tensor import Tensor
from sofiegen.training import Training


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str

    @property
    def element(self) -> str:
        """What a pointer points to."""
        return self.type.removeprefix("const ").removesuffix("*")


def declare(parameters: list[Parameter]) -> str:
    return ", ".join(f"{parameter.type} {parameter.name}" for parameter in parameters)


def forward(parameters: list[Parameter]) -> str:
    return ", ".join(parameter.name for parameter in parameters)


class Interface:
    def __init__(
        self,
        graph: Graph,
        namespace: str,
        feature_names: tuple[str, ...],
        training: Training | None = None,
        *,
        of_doubles: bool = False,
    ) -> None:
        self.training = training
        self.of_doubles = of_doubles
        self.feature_names = feature_names
        self.graph = graph
        self.namespace = namespace
        names = Names()
        self._size_names = {str(size): names.new("n", name) for size, name in graph.sizes.items()}
        self.sizes = [Parameter("std::size_t", name) for name in self._size_names.values()]
        self.inputs = [
            Parameter(f"const {'double' if of_doubles else type_name(x.dtype)}*", names.new("in", name))
            for name, x in graph.inputs.items()
        ]
        self.grows = [any(map(self.depends_on_data, y.shape)) for y in graph.outputs.values()]
        """For each output, whether the call sets its size."""
        self.outputs = [
            Parameter(f"{vector}&" if grows else f"{type_name(y.dtype)}*", names.new("out", name))
            for (name, y), vector, grows in zip(graph.outputs.items(), self.output_vectors, self.grows, strict=True)
        ]
        self.seed = [Parameter("std::uint64_t", "seed")] if graph.seed else []

        # As in SOFIE, each dynamic size comes just before the first input that uses it.
        self.arguments: list[Parameter] = []
        unplaced = dict(zip(graph.sizes, self.sizes, strict=True))
        for tensor, parameter in zip(graph.inputs.values(), self.inputs, strict=True):
            self.arguments += [unplaced.pop(size) for size in tensor.shape if size in unplaced]
            self.arguments.append(parameter)
        self.infer_parameters = self.arguments + self.seed
        self.into_parameters = self.arguments + self.outputs + self.seed

    @cached_property
    def for_doubles(self) -> "Interface | None":
        """The same calls with doubles for the one input, if the model comes straight from a forest's trainer."""
        if self.training is None or self.of_doubles:
            return None
        return Interface(self.graph, self.namespace, self.feature_names, self.training, of_doubles=True)

    def of_version(self, graph: Graph) -> "Interface":
        """The same signatures, with the tensors of an optimised version of the model."""
        version = copy.copy(self)
        version.graph = graph
        return version

    @property
    def variants(self) -> list["Interface"]:
        return [self, self.for_doubles] if self.for_doubles else [self]

    @property
    def suffix(self) -> str:
        """Follows the verb in the name of a function that is not an overload, as in infer_doubles_into."""
        return "_doubles" if self.of_doubles else ""

    @property
    def rounded_input(self) -> str:
        """The parameter that may have been rounded from doubles, if any."""
        return self.inputs[0].name if self.for_doubles else ""

    @property
    def result_type(self) -> str:
        vectors = self.output_vectors
        if len(set(vectors)) > 1:
            return f"std::tuple<{', '.join(vectors)}>"
        return vectors[0] if len(vectors) == 1 else f"std::vector<{vectors[0]}>"

    @property
    def into_result(self) -> str:
        return "Session::Shapes" if any(self.grows) else "void"

    def giving_shapes(self, lines: list[str]) -> list[str]:
        """The body of a function whose result is `into_result`, from lines that set `shapes` if there are any."""
        return ["Session::Shapes shapes{};", *lines, "return shapes;"] if any(self.grows) else lines

    @property
    def output_vectors(self) -> list[str]:
        return [f"std::vector<{type_name(tensor.dtype)}>" for tensor in self.graph.outputs.values()]

    @property
    def has_one_event_call(self) -> bool:
        """Whether the only dynamic size is a batch: one that stands only at the front of a shape."""
        inner = {size for tensor in self.graph.inputs.values() for size in tensor.shape[1:]}
        return len(self.sizes) - len(self.graph.namesakes) == 1 and inner.isdisjoint(self.graph.sizes)

    def depends_on_data(self, size: Size) -> bool:
        return not is_given(size)

    def name_of_symbol(self, symbol: str) -> str:
        """One that is not the caller's is a measured size or a loop's step, such as #size0."""
        return self._size_names.get(symbol, symbol.removeprefix("#"))

    def size(self, size: Size) -> str:
        return render(size, self.name_of_symbol)

    def measured_shapes(self) -> str:
        """The value of type Session::Shapes, once every size is known."""
        shapes = (f"{{{y.rank}, {{{', '.join(map(self.size, y.shape))}}}}}" for y in self.graph.outputs.values())
        return f"{{{{{', '.join(shapes)}}}}}"

    def pointers(self) -> dict[Tensor, str]:
        """The parameter that holds each input's and each output's memory."""
        tensors = [*self.graph.inputs.values(), *(tensor.storage for tensor in self.graph.outputs.values())]
        names = [parameter.name for parameter in self.inputs + self.outputs]
        return dict(zip(tensors, names, strict=True)) | ({self.graph.seed: "seed_address"} if self.graph.seed else {})

    def growing_outputs(self) -> dict[Tensor, str]:
        """The vector that holds each output whose size depends on data."""
        outputs = zip(self.graph.outputs.values(), self.outputs, self.grows, strict=True)
        return {tensor.storage: parameter.name for tensor, parameter, grows in outputs if grows}
