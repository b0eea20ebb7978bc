"""The primitives that only the cpu target has: constant weights in a kernel's order, and the steps that read them."""

from dataclasses import dataclass
from enum import Enum, auto

from sofiegen.ir.expression import Expression, Load
from sofiegen.ir.primitives import Prepared, TargetStep, Window, Work, multiply_adds_of_convolution
from sofiegen.ir.size import Shape, Size, product


class Strategy(Enum):
    """How a chain of dense layers takes its events: one at a time, in tiles, or as their number suggests."""

    SINGLE = auto()
    TILES = auto()
    BOTH = auto()


@dataclass(frozen=True)
class Pack(Prepared):
    """A layer's weights (inputs along DEPTH, outputs along axis 0) and bias, in the order a kernel reads them."""

    strategy: Strategy | None
    """None for a PackedProduct."""
    inputs: int
    outputs: int
    weights: Load
    bias: Load | None

    @property
    def elements(self) -> Size:
        return self.inputs * self.outputs


@dataclass(frozen=True)
class Dense(TargetStep):
    """A MatMul with packed weights. It runs only in a chain over these events."""

    events: Shape
    left: Load
    layer: Load
    epilogue: Expression

    def work(self, shape: Shape) -> Work:
        return _work_of_product(self.layer, shape, relu=False)


@dataclass(frozen=True)
class PackedProduct(TargetStep):
    """A MatMul of evenly spaced rows with packed weights, outside any chain."""

    rows: Size
    row_stride: Size
    left: Load
    layer: Load
    relu: bool

    def work(self, shape: Shape) -> Work:
        return _work_of_product(self.layer, shape, self.relu)


def _work_of_product(layer: Load, shape: Shape, relu: bool) -> Work:
    pack = layer.tensor.primitive
    assert isinstance(pack, Pack)
    return Work("dense", product(shape) * pack.inputs, (pack.bias is not None) + relu)


@dataclass(frozen=True)
class PackFilter(Prepared):
    """A convolution's weights and bias, in the order a kernel reads them."""

    weights: Load
    bias: Load | None
    windows: tuple[Window, ...]
    groups: int
    transposed: bool

    @property
    def elements(self) -> Size:
        return self.weights.tensor.count


@dataclass(frozen=True)
class PackedConvolution(TargetStep):
    image: Load
    layer: Load
    windows: tuple[Window, ...]
    relu: bool

    def work(self, shape: Shape) -> Work:
        pack = self.layer.tensor.primitive
        assert isinstance(pack, PackFilter)
        multiply_adds = multiply_adds_of_convolution(shape[0], pack.windows, pack.weights, pack.transposed)
        return Work("convolution", multiply_adds, (pack.bias is not None) + self.relu)


PRIMITIVES = (Pack, Dense, PackedProduct, PackFilter, PackedConvolution)
