"""What the XGBoost and LightGBM tests share. Every model has the same four features, so few need compiling."""

import random

import numpy as np
import pytest

import sofiegen
from sofiegen.readers import read
from support.forests import rows_on_cuts
from support.models import at_native_levels

FEATURES = 4
CATEGORICAL = 3
ODD_CATEGORIES = [-2, -1, -0.99999994, -0.5, -1e-45, 0.5, 1.5, 31, 32, 39.5, 40, 1000, 2**24, 2**31, 2**32, 1e20]
SPECIAL = [np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-35, -1e-35, 1e-36, -1e-36]


def training_data(seed, features=FEATURES, rows=400, missing=0.1):
    """Rows with zeros, gaps and a column of 40 categories, and a real target that depends on them all."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(rows, features)).astype(np.float32)
    x[generator.random(x.shape) < 0.1] = 0
    x[:, CATEGORICAL] = generator.integers(0, 40, rows)
    effects = generator.normal(size=40)[x[:, CATEGORICAL].astype(int)]
    target = x[:, 0] + x[:, 1] * x[:, 2] + effects + (x[:, 1] == 0) - (x[:, 0] == 0) + x[:, 4:].sum(axis=1)
    x[generator.random(x.shape) < missing] = np.nan
    return x, target / target.std()


def labels(kind, target):
    return {
        "real": target,
        "positive": np.exp(target / 2),
        "binary": (target > np.quantile(target, 0.9)) * 1.0,
        "classes": np.digitize(target, [-1, 0]),
        "targets": np.stack([target, -target + 1, np.abs(target)], axis=1),
        "flags": np.stack([target > 1, target < 0, np.abs(target) > 0.5], axis=1) * 1.0,
    }[kind]


def probing_rows(source, seed):
    x = rows_on_cuts(source, 331, seed, SPECIAL)
    x[: len(ODD_CATEGORIES) * 4, CATEGORICAL] = ODD_CATEGORIES * 4
    return x


def assert_predicts(source, x, y, margin, **flags):
    """At every level, as a batch and one row at a time."""
    x = np.asarray(x, np.float32)
    for model in at_native_levels(source, weights="file", outputs=["y", "margin"], **flags):
        batch, singles = model.run({"x": x}), [model.run({"x": row[None]}) for row in x]
        for name, values in (("y", y), ("margin", margin)):
            expected = np.reshape(values, (len(x), -1))
            for actual in (batch[name], np.concatenate([single[name] for single in singles])):
                assert actual.shape == expected.shape
                np.testing.assert_allclose(actual, expected, 2e-5, 2e-6, err_msg=f"{name} at {model.isa}")


def assert_same_model(first, second):
    first, second = read(first), read(second)
    assert (first.nodes, first.feature_names, first.notes) == (second.nodes, second.feature_names, second.notes)
    np.testing.assert_equal(first.stored, second.stored)
    np.testing.assert_equal(*({key: f.arrays for key, f in network.forests.items()} for network in (first, second)))


def written(folder, content, name="model"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_refused(source, folder, *phrases, **flags):
    with pytest.raises(sofiegen.ModelError) as refusal:
        sofiegen.generate(source, folder / "out", **flags)
    message = str(refusal.value)
    assert "\n" not in message and all(phrase in message for phrase in phrases), message


def damaged(content, seed, count):
    """Copies that are cut short, or have a few bytes changed, lost or repeated."""
    chance = random.Random(seed)
    for _ in range(count):
        at, span = chance.randrange(len(content)), chance.choice([1, 1, 2, 8, 100])
        head, tail = content[:at], content[at + span :]
        yield chance.choice(
            [
                head,
                head + tail,
                head + content[at : at + span] + content[at:],
                head + chance.randbytes(span) + tail,
                head + bytes([chance.choice(b"\0\xff\x7f\x80")]) * span + tail,
                head + chance.choice([b"-", b"9", b"9" * 30, b"0", b".", b"e999", b"nan", b"\n"]) + content[at:],
            ]
        )


def assert_read_or_refused(reader, content):
    try:
        reader.read(content, None)
    except sofiegen.ModelError as refusal:
        assert str(refusal).isprintable() and len(str(refusal)) < 400, str(refusal)
