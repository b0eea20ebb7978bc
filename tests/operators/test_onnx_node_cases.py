"""ONNX's own cases: each gives the expected values, or is listed as refused. Any other exception fails the test too."""

import random

import pytest

from support.node_cases import PASSED, REFUSED, REFUSED_CASES, WRONG, all_cases, run_cases, surprises
from support.operator_table import PAGE, page, run_all


def test_one_case_that_is_lost_gained_or_wrong_is_a_surprise():
    listed = REFUSED_CASES.read_text().split()[0]
    assert not surprises({"test_abs": (PASSED, ""), listed: (REFUSED, "")})
    for name, verdict in [("test_abs", REFUSED), ("test_abs", WRONG), (listed, PASSED), (listed, WRONG)]:
        assert surprises({name: (verdict, "")})


@pytest.mark.ci
def test_a_sample_with_the_real_flags():
    results = run_cases(random.Random(0).sample(all_cases(), 50))
    assert not surprises(results)


@pytest.mark.all
def test_every_case_and_the_manuals_table():
    results = run_all()
    assert not surprises(results)
    assert set(REFUSED_CASES.read_text().split()) <= results.keys()
    assert page(results) == PAGE.read_text(), "Run `python -m support.operator_table` in tests/."
