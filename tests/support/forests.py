"""Rows that probe a forest where it can go wrong."""

import numpy as np

from sofiegen.readers import read
from sofiegen.readers.network import Network


def rows_on_cuts(source, count, seed, special=(np.nan, np.inf, -np.inf, 0.0, -0.0)):
    """Most values lie on one of the model's cuts or one or two floats beside it; a few are `special`."""
    network = source if isinstance(source, Network) else read(source)
    features = network.inputs[0].type.tensor_type.shape.dim[-1].dim_value
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, features)).astype(np.float32)
    for feature in range(features):
        cuts = [np.zeros(1, np.float32)]
        for arrays in (forest.arrays for forest in network.forests.values()):
            own = arrays["features"] == feature
            cuts.append(arrays["thresholds"][own])
            if arrays["interval_starts"].size:
                cuts.append(arrays["intervals"][np.repeat(own, np.diff(arrays["interval_starts"]))].ravel())
        cuts = np.concatenate(cuts)
        values = random.choice(cuts[np.abs(cuts) < 3e38], count)
        for _ in range(2):
            values = np.nextafter(values, values + random.choice([-np.inf, 0, np.inf], count).astype(np.float32))
        x[:, feature] = np.where(random.random(count) < 0.85, values, x[:, feature])
    if len(special):
        x = np.where(random.random(x.shape) < 0.05, random.choice(np.array(special, np.float32), x.shape), x)
    return x
