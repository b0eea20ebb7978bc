"""Forests that compare doubles, and rows on the cuts that their trainers report. Every model has four features."""

import numpy as np

import sofiegen
from support.tools import ROOT

EXTREMES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e300, -1e300, 3.4028235677973366e38, 1e-300, -1e-300, 5e-324, 1e-40]
AROUND_ZERO = [sign * size for sign in (1, -1) for size in (1e-35, float(np.float32(1e-35)), 1.00000002e-35)]


def training_data(seed, scale=1.0):
    """Time stamps that float32 cannot tell apart, two ordinary features with zeros and gaps, and 20 categories."""
    random = np.random.default_rng(seed)
    seconds, kinds = random.integers(0, 2000, 600), random.integers(0, 20, 600)
    x = np.column_stack([1.7e9 + seconds, *random.normal(size=(2, 600)), kinds])
    x[random.random(600) < 0.2, 1] = 0
    target = seconds // 100 % 2 + seconds / 1000 + x[:, 1] + (x[:, 1] == 0) + x[:, 2] + random.normal(size=20)[kinds]
    x[:, 2] = np.where(random.random(600) < 0.1, np.nan, x[:, 2] * scale)
    return x, target


def lightgbm_model(seed=0, scale=1.0, categorical=(), **parameters):
    import lightgbm

    x, target = training_data(seed, scale)
    if "num_class" in parameters:
        target = np.digitize(target, [1, 2])
    settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5, "min_data_per_group": 5} | parameters
    return lightgbm.train(settings, lightgbm.Dataset(x, target, categorical_feature=list(categorical)), 12)


def cuts_of(model):
    """For each feature, the numbers at which the trainer's own description says that something changes."""
    cuts = [[] for _ in range(4)]
    if hasattr(model, "dump_model"):
        nodes = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
        for node in nodes:  # It grows as children are added.
            if "threshold" in node:
                nodes += [node["left_child"], node["right_child"]]
                cuts[node["split_feature"]] += map(float, str(node["threshold"]).split("||"))
        return cuts
    order = np.arange(4) if model.is_categorical_ is None else np.argsort(~model.is_categorical_, kind="stable")
    for (predictor,) in model._predictors:
        for node in predictor.nodes[predictor.nodes["is_leaf"] == 0]:
            cuts[order[node["feature_idx"]]].append(node["num_threshold"])
    return cuts


def probing_rows(model, x, special=(*EXTREMES, *AROUND_ZERO, -1.0), seed=0):
    """Rows of x in which some values lie on a cut, a double beside it, or within a float of it."""
    random, rows = np.random.default_rng(seed), np.tile(x, (5, 1))
    count = len(rows)
    for feature, cuts in enumerate(cuts_of(model)):
        values = np.where(random.random(count) < 0.8, random.choice([0.0, *cuts], count), rows[:, feature])
        values = np.where(random.random(count) < 0.1, random.choice(special, count), values)
        with np.errstate(all="ignore"):
            beside = np.nextafter(values, random.choice([-np.inf, np.inf], count))
            near = values * (1 + random.uniform(-2e-7, 2e-7, count))
        changed = np.choose(random.integers(3, size=count), [values, beside, near])
        rows[:, feature] = np.where(random.random(count) < 0.4, changed, rows[:, feature])
    # Without a time stamp among the cuts, a row may take the engines for floats.
    rows[count // 2 :, 0] = random.choice([1.6e9 + 1, 1.7e9, 1.8e9 + 1], count - count // 2)
    return rows


def assert_predicts(compiled, trained, x):
    expected = np.reshape(trained.predict(x), (len(x), -1))
    np.testing.assert_allclose(compiled.run(x)["y"], expected, 2e-6, 1e-6)


def close_cuts(folder, **flags):
    """The source of the model that tests/forests/doubles_user.cxx calls, and that program's arguments."""
    text = ROOT / "tests/data/lightgbm/close_cuts.txt"
    (folder / "retrained.txt").write_text(text.read_text().replace("1700000010.5", "1700000011.5"))
    retrained = sofiegen.generate(folder / "retrained.txt", folder).weights
    return sofiegen.generate(text, folder, **flags).source, [
        ROOT / "tests/data/format_1_lightgbm.safetensors",
        retrained,
    ]
