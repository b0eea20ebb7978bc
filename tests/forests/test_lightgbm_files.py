"""A tiny LightGBM file, edited and damaged. None of this needs LightGBM."""

import re

import numpy as np
import pytest

from sofiegen import ModelError
from sofiegen.readers import lightgbm, read, signs
from support.boosters import (
    assert_predicts,
    assert_read_or_refused,
    assert_refused,
    assert_same_model,
    damaged,
    written,
)
from support.models import mlp

# Tree 0 is a leaf of 100. Tree 1 gives 1 if x[0] <= 0.1, else 2 if x[1] is category 0, 2 or 32, else 3.
TINY = """tree
version=v4
num_class=1
num_tree_per_iteration=1
max_feature_idx=3
objective=regression
feature_names=Column_0 Column_1 Column_2 Column_3
tree_sizes=1 1

Tree=0
num_leaves=1
leaf_value=100

Tree=1
num_leaves=3
num_cat=1
split_feature=0 1
threshold=0.1 0
decision_type=8 9
left_child=-1 -2
right_child=1 -3
leaf_value=1 2 3
cat_boundaries=0 2
cat_threshold=5 1
is_linear=0
leaf_const=10 20 30
num_features=2 0 1
leaf_features=0 2    3
leaf_coeff=2 3    4

end of trees

pandas_categorical:null
"""
NAN, INF = np.nan, np.inf


def edited(**changes):
    text = TINY
    for key, value in changes.items():
        head, _, rest = text.rpartition(f"\n{key}=")
        text = f"{head}\n{key}={value}\n" + rest.partition("\n")[2]
    return text


def gives(folder, cases, rounds=None, **changes):
    """Each case is the first features, then what tree 1 adds."""
    x = [[*case[:-1], 0, 0, 0][:4] for case in cases]
    expected = [100 + case[-1] for case in cases]
    assert_predicts(written(folder, edited(**changes)), x, expected, expected, rounds=rounds)


def test_double_cut_between_two_floats(tmp_path):
    above = np.float32(0.1)
    gives(tmp_path, [(np.nextafter(above, -INF), 1), (above, 2), (-INF, 1), (INF, 2)])
    gives(tmp_path, [(0.5, 1), (0.50000006, 2)], threshold="0.5 0")
    gives(tmp_path, [(3.4e38, 1), (INF, 2)], threshold="1e+300 0")
    gives(tmp_path, [(INF, 1), (NAN, 2)], threshold="inf 0")


def test_missing_types(tmp_path):
    gives(tmp_path, [(NAN, 2), (0, 1)], decision_type="8 9")
    gives(tmp_path, [(NAN, 1), (0, 2)], decision_type="10 9", threshold="-1 0")
    gives(tmp_path, [(NAN, 1)], decision_type="0 9")
    gives(tmp_path, [(NAN, 2)], decision_type="2 9", threshold="-1 0")
    gives(tmp_path, [(NAN, 2), (0, 2), (-1e-35, 2), (2e-35, 1), (-1, 1)], decision_type="4 9")
    gives(tmp_path, [(NAN, 1), (0, 1), (1e-35, 1), (-2e-35, 2), (-1, 1)], decision_type="6 9", threshold="-1 0")


def test_categories(tmp_path):
    listed, others = [0, -0.5, 0.5, 2, 2.9, 32], [NAN, -1, 1.5, 3, 33, 64, 2**32, INF, -INF]
    for kinds in ("8 9", "8 1", "8 11"):
        gives(tmp_path, [(1, x, 2) for x in listed] + [(1, x, 3) for x in others], decision_type=kinds)


def test_linear_leaves(tmp_path):
    cases = [(-1, 0, 5, 0, 23), (-1, 0, NAN, 0, 1), (1, 0, NAN, NAN, 20), (1, 1, NAN, 2, 38), (1, 1, 0, NAN, 3)]
    gives(tmp_path, cases, is_linear=1)


def test_rounds(tmp_path):
    gives(tmp_path, [(0, 0)], rounds=1)
    assert_refused(written(tmp_path, TINY), tmp_path, "--rounds is 3", "only 2", rounds=3)


def test_spelling_does_not_matter(tmp_path):
    other = written(tmp_path, "\ufeff\n" + TINY.replace("\n", " \r\n").rstrip(), "other")
    assert_same_model(other, written(tmp_path, TINY))


def test_categories_of_a_data_frame_are_noted(tmp_path):
    for lists, notes in (("[]", 0), ("[[0, 1, 2]]", 0), ("[[1, 2]]", 1), ('[["a"]]', 1)):
        assert len(read(written(tmp_path, TINY.replace("null", lists))).notes) == notes


def test_recognition():
    assert not signs.is_xgboost(TINY.encode())
    for content in (mlp().SerializeToString(), b'<?xml version="1.0"?>', b'{"learner": {"tree_info": []}}', b"trees"):
        assert not signs.is_lightgbm(content)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (edited(left_child="-1 0"), "tree 1, node 1: one of its children has another parent or makes a cycle"),
        (edited(left_child="-1 2"), "tree 1, node 1: its left child is out of range"),
        (edited(right_child="1 -4"), "tree 1, node 1: its right child is out of range"),
        (edited(split_feature="0 4"), "tree 1, node 1: it uses feature 4"),
        (edited(split_feature="-1 1"), "tree 1, node 0: it uses feature -1"),
        (edited(is_linear=1, leaf_features="0 2 4"), "tree 1, leaf 2: it uses feature 4"),
        (edited(is_linear=1, leaf_features="0 2 -1"), "tree 1: leaf_features"),
        (edited(decision_type="12 9"), "tree 1, node 0: its decision_type 12 is unknown"),
        (edited(threshold="0.1 1"), "tree 1, node 1: its set of categories"),
        (edited(threshold="0,1 0"), "tree 1: threshold is not a list of numbers"),
        (edited(cat_boundaries="0 3"), "tree 1: cat_boundaries"),
        (edited(leaf_value="1 2"), "tree 1: leaf_value has 2 entries, not 3"),
        (edited(tree_sizes="1 1 1"), "tree 2 is missing: the header says 3"),
        (edited(Tree=2), "tree 1 is missing"),
        (edited(version="v5"), "'v5'"),
        (edited(objective="new"), "'new' is unknown"),
        (edited(objective="regression cbrt"), "'cbrt' is unknown"),
        (edited(objective="binary"), "sigmoid is missing"),
        (edited(objective="multiclass num_class:2"), "2 outputs"),
        (edited(feature_names="a b"), "4 features and 2 names"),
        (edited(num_class="1\nscale=2"), "the header: the field 'scale' is unknown"),
        (edited(num_cat="1\nscale=2"), "tree 1: the field 'scale' is unknown"),
        (TINY.replace("end of trees", "end of trees\nscale=2"), "after the trees: the field 'scale=2' is unknown"),
        (TINY + "parameters:\n[a: 1]\nend of parameters\ncalibration:\n", "'calibration:' is unknown"),
        (TINY + "feature_importances:\nColumn_0=1\ncalibration:\nslope=2\n", "'calibration:' is unknown"),
        (edited(num_class="1\naverage_output=median"), "average_output has a value"),
        (edited(objective="regression sqrt:0"), "sqrt has a value"),
        (edited(objective="binary sigmoid:1 num_class:2"), "'num_class' is unknown"),
        (edited(num_cat="1\nnum_cat=1"), "given twice"),
        ('{"name": "tree", "max_feature_idx": 3, "tree_info": []}', "save_model"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_refusals(text, phrase, tmp_path):
    assert_refused(written(tmp_path, text), tmp_path, phrase)


def test_file_cut_anywhere_in_its_trees():
    for end in range(TINY.index("end of trees")):
        with pytest.raises(ModelError):
            lightgbm.read(TINY[:end].encode(), None)


@pytest.mark.filterwarnings("error")
def test_damage():
    text = edited(is_linear=1, objective="binary sigmoid:1")
    for content in damaged(text.encode(), 0, 2000):
        assert_read_or_refused(lightgbm, content)
    for number in re.finditer(r"-?[\d.]+", text):
        for value in ("", "-1", "0", "7", "0.5", "nan", "-inf", "1e999", 2**31, 2**63 - 1, -(2**63), 10**30):
            assert_read_or_refused(lightgbm, f"{text[: number.start()]}{value}{text[number.end() :]}".encode())
