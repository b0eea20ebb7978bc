"""The binary format that XGBoost wrote until 3.0: its C structures as they lie in memory, little-endian."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sofiegen.readers.signs import XGBOOST_MAGIC
from sofiegen.readers.xgboost.cursor import Cursor

# Each header ends in bytes that are reserved, or that matter only in training.
_LEARNER = struct.Struct("<fIii4xIII104x")
_BOOSTER = struct.Struct("<ii152x")
_LINEAR_BOOSTER_BYTES = 136
_TREE = struct.Struct("<ii12xi124x")
_NODE = np.dtype([("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("number", "<f4")])
_NODE_STATISTICS_BYTES = 16


def decode(content: bytes) -> dict[str, Any]:
    """The document that XGBoost's JSON would hold."""
    file = _File(content)
    if content.startswith(XGBOOST_MAGIC):
        file.take(len(XGBOOST_MAGIC))
    base_score, features, classes, has_attributes, major, minor, targets = file.unpack(_LEARNER)
    objective, name = file.string(), file.string()
    booster: dict[str, Any] = {"name": name}
    if name == "gblinear":
        file.take(_LINEAR_BOOSTER_BYTES)
        booster["model"] = {"weights": file.floats()}
    elif name == "gbtree":
        booster["model"] = _forest(file, (major, minor))
    elif name == "dart":
        forest = _forest(file, (major, minor))
        booster["gbtree"] = {"name": "gbtree", "model": forest}
        booster["weight_drop"] = file.floats() if forest["trees"] else []
    else:
        raise file.error("its booster is not gbtree, dart or gblinear")
    attributes = {file.string(): file.string() for _ in range(file.length())} if has_attributes else {}
    parameters = {"base_score": repr(base_score), "num_feature": features, "num_class": classes, "num_target": targets}
    learner = {
        "learner_model_param": parameters,
        "objective": {"name": objective},
        "gradient_booster": booster,
        "attributes": attributes,
    }
    return {"learner": learner, "version": [major, minor, 0]}


class _File(Cursor):
    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def length(self) -> int:
        return int.from_bytes(self.take(8), "little")

    def string(self) -> str:
        return self.text(self.length())

    def floats(self) -> NDArray[Any]:
        return self.array(np.dtype("<f4"), self.length())


def _forest(file: _File, version: tuple[int, int]) -> dict[str, Any]:
    count, parallel = file.unpack(_BOOSTER)
    trees = []
    for number in range(count):
        file.place = f"tree {number} of {count}"
        trees.append(_tree(file, number))
    file.place = ""
    # Before 1.6, that field meant something else.
    parameters = {"num_trees": count} | ({"num_parallel_tree": parallel} if version >= (1, 6) else {})
    return {"gbtree_model_param": parameters, "trees": trees, "tree_info": file.array(np.dtype("<i4"), count)}


def _tree(file: _File, number: int) -> dict[str, Any]:
    roots, count, leaf_size = file.unpack(_TREE)
    if roots != 1 or leaf_size not in (0, 1):
        raise file.error(f"it has {roots} roots and leaves of {leaf_size} values, but only one of each can be read")
    nodes = file.array(_NODE, count)
    file.take(count * _NODE_STATISTICS_BYTES)
    return {
        "id": number,
        "tree_param": {"num_nodes": count},
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] & 0x7FFFFFFF,
        "default_left": nodes["split"] >> 31,
        "split_conditions": nodes["number"],
    }
