"""Makes each convolution's weights [group, taps..., input, output], the right factor of a device's product."""

from dataclasses import replace

from sofiegen.ir.graph import Graph
from sofiegen.ir.primitives import Convolution
from sofiegen.ir.recording import recording
from sofiegen.ir.tensor import Tensor
from sofiegen.ir.views import reshape, transpose


def order_filters(graph: Graph) -> Graph:
    return graph.rewrite(_ordered)


def _ordered(tensor: Tensor) -> Tensor:
    convolution = tensor.primitive
    if not isinstance(convolution, Convolution):
        return tensor
    weights, groups = convolution.weights.tensor, convolution.groups
    first, *others = weights.shape
    assert isinstance(first, int)
    channels = (1, 2) if convolution.transposed else (2, 1)
    with recording(name=f"{weights.name}_ordered", nodes=tensor.nodes):
        grouped = reshape(weights, (groups, first // groups, *others))
        ordered = transpose(grouped, [0, *range(3, grouped.rank), *channels])
    return replace(tensor, primitive=replace(convolution, weights=ordered.at()))
