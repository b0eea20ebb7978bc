"""A forest that is given doubles on a device."""

import pytest

from sofiegen.runtime import include_dir
from support.doubles import assert_predicts, close_cuts, lightgbm_model, probing_rows, training_data
from support.programs import STRICT, cxx
from support.tools import ROOT, run


@pytest.mark.ci
def test_lightgbm(own_kernels):
    for parameters in ({}, {"categorical": [3]}, {"zero_as_missing": True}, {"linear_tree": True}):
        booster = lightgbm_model(**parameters)
        x = probing_rows(
            booster, training_data(1)[0], **{"special": [float("nan")]} if "linear_tree" in parameters else {}
        )
        model = own_kernels.compile(booster, weights="file")
        for rows in (x, x[:1], x[:1].astype("float32"), x[:1], x[:1]):
            assert_predicts(model, booster, rows)


@pytest.mark.all
def test_from_cxx(own_kernels, tmp_path):
    """The last program passes doubles that are on the device already."""
    source, weights = close_cuts(tmp_path, backend=own_kernels.backend, device_header=tmp_path / "device.hxx")
    run(*own_kernels.command(), f"-I{include_dir()}", "-shared", source, "-o", "libmodel.so", cwd=tmp_path)
    link = ["-I.", "-L.", "-lmodel", "-Xlinker", "-rpath", "-Xlinker", tmp_path]
    cxx(*STRICT, ROOT / "tests/forests/doubles_user.cxx", *link, "-o", "plain", cwd=tmp_path)
    run("./plain", *weights, cwd=tmp_path)
    run(*own_kernels.command(), ROOT / "tests/devices/doubles_on_queue.cxx", *link, "-o", "framework", cwd=tmp_path)
    run("./framework", cwd=tmp_path)
