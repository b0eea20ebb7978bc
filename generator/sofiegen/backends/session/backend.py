"""What differs between the back ends' texts. The other files of this folder write what they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from sofiegen.backends.cpp.scope import Scope
from sofiegen.backends.session.interface import Interface
from sofiegen.ir.tensor import Tensor

Fill = Callable[[str], list[str]]
"""From the name of a pointer to host memory, to the lines that fill it."""


@dataclass(frozen=True)
class Backend(ABC):
    runtime_header: str
    packs_weights: bool

    on_device: ClassVar[bool]
    context: ClassVar[str]
    """Leads the arguments of whatever allocates or copies."""
    load_parameter: ClassVar[tuple[str, str]]
    """The type and the name of what `load` takes beside the file and the weights."""
    load_preamble: ClassVar[tuple[str, ...]] = ()
    weights_members: ClassVar[tuple[str, ...]] = ()
    shared_definition: ClassVar[tuple[str, ...]]
    """With `name` and `parameters` to fill in, the head of the function for a step that a model repeats."""
    shared_call: ClassVar[str]
    rounding_header: ClassVar[str]
    """Defines the runtime's Rounded."""

    @abstractmethod
    def step(self, tensor: Tensor, scope: Scope) -> list[str]:
        """Computes one tensor."""

    @abstractmethod
    def value_at(self, address: str) -> str:
        """An element of a tensor, for the host to use."""

    @abstractmethod
    def filled(self, tensor: Tensor, pointer: str, fill: Fill) -> list[str]:
        """Gives a tensor values that come from the host."""

    @abstractmethod
    def run(self, interface: Interface, body: list[str]) -> list[str]:
        """The function `run`. It gives the body the model's parameters, `weights`, `shapes` and `seed_address`.

        An overload follows if the interface has one for doubles.
        """

    @abstractmethod
    def open(self, interface: Interface, arguments: str) -> list[str]:
        """The function `open`, from the arguments of the runtime's load_weights."""

    @abstractmethod
    def isa(self, scope: str) -> list[str]:
        """The body of Session::isa. `scope` qualifies the model's names."""

    @abstractmethod
    def infer_into(self, interface: Interface, scope: str) -> list[str]:
        """The part of Session::infer_into between checking the sizes and returning `shapes`."""

    def settings(self, code: list[str]) -> list[str]:
        """What must come before the runtime's headers."""
        return []

    def other_classes(self, interface: Interface) -> list[str]:
        """What the source defines after Session."""
        return []
