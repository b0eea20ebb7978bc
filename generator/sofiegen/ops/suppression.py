"""Non-maximum suppression of overlapping boxes."""

from sofiegen.errors import ModelError
from sofiegen.ir.build import call, full
from sofiegen.ir.dtypes import BOOL, FLOAT32, INT64
from sofiegen.ir.expression import Function
from sofiegen.ir.index import along
from sofiegen.ir.lookups import Place, gather
from sofiegen.ir.primitives import Kernel
from sofiegen.ir.recording import require_equal
from sofiegen.ir.size import show
from sofiegen.ir.tensor import Tensor, apply
from sofiegen.ir.views import concat, narrow, reshape, stack
from sofiegen.lowering.registry import operator
from sofiegen.lowering.values import single
from sofiegen.ops.compaction import coordinates, true_positions
from sofiegen.ops.sorting import top_positions


def _corners(boxes: Tensor, centred: bool) -> Tensor:
    """The two lowest coordinates of each box, then the two highest."""
    first, second = narrow(boxes, 2, 0, 2), narrow(boxes, 2, 2, 2)
    if centred:
        return concat([first - second / 2, first + second / 2], 2)
    return concat([apply(Function.MINIMUM, first, second), apply(Function.MAXIMUM, first, second)], 2)


@operator("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    if center_point_box not in (0, 1):
        raise ModelError(f"center_point_box is {center_point_box}. It must be 0 or 1.")
    problem = f"boxes of shape {show(boxes.shape)} do not go with scores of shape {show(scores.shape)}"
    require_equal(boxes.rank, 3, problem)
    require_equal(scores.rank, 3, problem)
    batch, classes, count = scores.shape
    for actual, expected in zip(boxes.shape, (batch, count, 4), strict=True):
        require_equal(actual, expected, problem)

    order = top_positions(scores, count, largest=True)
    places: list[Place] = [along(0, batch), reshape(order, (*order.shape, 1)), along(3, 4)]
    ordered_boxes = gather(_corners(boxes, bool(center_point_box)), (*order.shape, 4), places)
    ordered_scores = gather(scores, order.shape, [along(0, batch), along(1, classes), order])
    operands = [
        ordered_boxes,
        ordered_scores > single(score_threshold, "score_threshold") if score_threshold else full(order.shape, 1, BOOL),
        single(most, "max_output_boxes_per_class") if most else full((), 0, INT64),
        single(iou_threshold, "iou_threshold") if iou_threshold else full((), 0, FLOAT32),
    ]
    kept = true_positions(call(Kernel.SUPPRESS_BOXES, order.shape, [batch * classes, count], operands, dtype=BOOL))
    image, kind, rank = coordinates(kept, order.shape)
    return stack([image, kind, gather(order, kept.shape, [image, kind, rank])], 1)
