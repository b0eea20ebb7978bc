"""Each threshold is the last number that passes its comparison."""

import numpy as np

from sofiegen.readers.forest import at_most, rounded_at_most


def test_the_last_double_that_rounds_to_a_float_that_passes():
    largest, random = float(np.finfo(np.float32).max), np.random.default_rng(0)
    limits = np.array([0, 1e-45, 1e-50, 1, 1 + 2**-23, largest, 1e300, *np.exp(random.uniform(-110, 95, 2000))])
    limits = np.concatenate([limits, -limits, [-np.inf]])
    thresholds = rounded_at_most(limits)
    with np.errstate(over="ignore"):
        assert (thresholds.astype(np.float32) <= limits).all()
        assert (np.nextafter(thresholds, np.inf).astype(np.float32) > limits).all()
    np.testing.assert_array_equal(at_most(thresholds), at_most(limits))
    np.testing.assert_array_equal(rounded_at_most([np.inf, np.nan]), [np.inf, np.nan])
