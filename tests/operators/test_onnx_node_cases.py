"""ONNX's own cases: each gives the expected values or is refused. Any other exception fails the test too."""

import random

import pytest

from support.node_cases import PASSED, WRONG, all_cases, run_cases
from support.operator_table import PAGE, page, run_all


def wrong(results):
    return {name: message for name, (verdict, message) in results.items() if verdict == WRONG}


def share_passed(results):
    return sum(verdict == PASSED for verdict, _ in results.values()) / len(results)


@pytest.mark.ci
def test_a_sample_with_the_real_flags():
    results = run_cases(random.Random(0).sample(all_cases(), 50))
    assert not wrong(results) and share_passed(results) >= 0.8


@pytest.mark.all
def test_every_case_and_the_manuals_table():
    results = run_all()
    assert not wrong(results) and share_passed(results) >= 0.85
    assert page(results) == PAGE.read_text(), "Run `python -m support.operator_table` in tests/."
