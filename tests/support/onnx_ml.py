"""Builds random ai.onnx.ml nodes, and compares compiled forests with an authority."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.models import at_native_levels

FEATURES = 4
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
CUTS = [-1.5, -0.1, 0.0, 0.1, 1.0, 2.0, 3.0, np.inf, -np.inf, np.nan]


def tensor(values, dtype=np.float32):
    return numpy_helper.from_array(np.array(values, dtype))


def ml_node(op_type, name="node", x="x", **attributes):
    """Its outputs are `name` and, for a classifier, `name_label`. An attribute that is None is left out."""
    outputs = [f"{name}_label", name] if op_type.endswith("Classifier") else [name]
    return helper.make_node(op_type, [x], outputs, name, domain="ai.onnx.ml", **attributes)


def ml_model(*nodes, version=3, stored=()):
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", FEATURES])
    outputs = [onnx.ValueInfoProto(name=name) for node in nodes for name in node.output]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(
        helper.make_graph(nodes, "test", [x], outputs, stored), opset_imports=opsets, ir_version=10
    )


def trees_by_ids(random, prefix, targets, low=-1.0, modes=MODES):
    """Three trees for the older operators. `targets(tree)` gives those that a leaf of that tree votes for."""
    nodes, votes = [], []

    def grow(tree, node, depth):
        if depth == 0 or (node > 0 and random.random() < 0.2):
            nodes.append((tree, node, 0, 0, 0, 0, "LEAF", 0.0))
            votes.extend((tree, node, int(target), random.uniform(low, 0.4)) for target in targets(tree))
            return
        feature, tracks = random.integers([FEATURES, 2]).tolist()
        yes, no = 2 * node + 1, 2 * node + 2
        nodes.append((tree, node, feature, yes, no, tracks, random.choice(modes), random.choice(CUTS)))
        grow(tree, no, depth - 1)
        grow(tree, yes, depth - 1)

    for tree in range(3):
        grow(tree, 0, 3)
    node_lists = ["treeids", "nodeids", "featureids", "truenodeids", "falsenodeids", "missing_value_tracks_true"]
    names = [f"nodes_{name}" for name in [*node_lists, "modes", "values"]]
    names += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    return dict(zip(names, map(list, [*zip(*nodes, strict=True), *zip(*votes, strict=True)]), strict=True))


def trees_by_position(random, targets):
    """Three complete trees of 7 branches for TreeEnsemble, which share 10 leaves."""
    local = np.arange(21) % 7
    modes, at_bottom = random.integers(7, size=21), local >= 3
    modes[1] = 6
    sets = [[*random.choice(4, 2, replace=False), np.nan] for _ in range(np.sum(modes == 6))]
    children = [np.where(at_bottom, random.integers(10, size=21), np.arange(21) + local + step) for step in (1, 2)]
    return {
        "n_targets": targets,
        "tree_roots": [0, 7, 14],
        "nodes_modes": tensor(modes, np.uint8),
        "nodes_splits": tensor(random.choice(CUTS, 21)),
        "nodes_featureids": random.integers(FEATURES, size=21).tolist(),
        "nodes_missing_value_tracks_true": random.integers(2, size=21).tolist(),
        "nodes_truenodeids": children[0].tolist(),
        "nodes_falsenodeids": children[1].tolist(),
        "nodes_trueleafs": at_bottom.astype(int).tolist(),
        "nodes_falseleafs": at_bottom.astype(int).tolist(),
        "membership_values": tensor(np.concatenate(sets)),
        "leaf_targetids": random.integers(targets, size=10).tolist(),
        "leaf_weights": tensor(random.normal(size=10)),
    }


def check_rows(source, x, expected, input_name="x"):
    """As a batch and one at a time, at every level."""
    for compiled in at_native_levels(source, weights="file", outputs=list(expected)):
        singles = [compiled.run({input_name: x[row : row + 1]}) for row in range(len(x))]
        joined = {name: np.concatenate([single[name] for single in singles]) for name in expected}
        for outputs in (compiled.run({input_name: x}), joined):
            for name, values in expected.items():
                assert outputs[name].shape == values.shape, name
                assert outputs[name].dtype == (np.int64 if values.dtype.kind == "i" else np.float32), name
                np.testing.assert_allclose(outputs[name], values, 2e-5, 2e-6, err_msg=f"{name} at {compiled.isa}")


def training_data(seed, classes=0, missing=False, targets=1):
    """Feature 2 holds categories that are not their own codes. A regression target is positive."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(400, FEATURES)).astype(np.float32)
    x[:, 2] = random.choice([0, 1, 2, 3, 5, 8, 40], len(x))
    signal = x[:, 0] + x[:, 1] * x[:, 3] + np.sin(2 * x[:, 2]) + random.normal(0, 0.5, (targets, len(x)))
    y = np.squeeze(signal.T)
    if missing:
        x[random.random(x.shape) < 0.08] = np.nan
    if classes:
        return x, np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1] ** 0.5))
    return x, np.exp(y / 3)
