"""Turns convolutions into matrix products, for a back end whose only fast kernel is the product."""

from sofiegen.ir.convolution import unfolded
from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Convolution
from sofiegen.ir.recording import recording
from sofiegen.ir.tensor import Tensor


def unfold_convolutions(graph: Graph) -> Graph:
    return graph.rewrite(_unfolded)


def _unfolded(tensor: Tensor) -> Tensor:
    match tensor.primitive:
        case Convolution(image, weights, windows, groups, transposed):
            with recording(name=tensor.name, nodes=tensor.nodes):
                return unfolded(image.tensor, weights.tensor, windows, groups, transposed)
    return tensor
