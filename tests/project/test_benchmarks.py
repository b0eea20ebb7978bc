"""That the benchmarks run, compare before they time, and feed the manual. Nothing here judges a time."""

import json
import shutil
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from benchmarks import build, models, pages
from benchmarks.models import Model
from benchmarks.models.inputs import write_calls
from benchmarks.models.operators import OPERATORS
from benchmarks.race import ONNX_RUNTIME, Contender, check_agreement, field, take_turns
from benchmarks.results import AGAINST, Results, table
from benchmarks.settings import Settings
from benchmarks.suites import SUITES, devices, forests, workspace
from support.models import Builder, mlp, onnx_runtime, saved
from support.tools import ROOT, folder_from_environment, run, tool

# Those that build share one folder, so that each contender is compiled once.
builds = pytest.mark.xdist_group("benchmarks")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return Settings(tmp_path_factory.mktemp("benchmarks"), seconds=0, turns=1)


def benchmark(settings, *arguments, **options):
    quick = ("--seconds", 0, "--turns", 1, "--out", settings.out)
    return run(sys.executable, "-m", "benchmarks", *arguments, *quick, cwd=ROOT, **options)


def copy_of_pages(folder):
    for file in (*pages.PAGES, pages.RESULTS):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, folder / file)
    Results().write(folder / pages.RESULTS)
    pages.rewrite(folder)
    return folder


def test_the_pages_agree_with_the_results():
    assert pages.out_of_date(ROOT) == [], "`benchmarks/run pages` rewrites them"
    page = (ROOT / pages.PAGES[1]).read_text()
    assert [suite for suite in SUITES if f"<!-- generated: {suite} -->" not in page] == ["gpu"]


def test_a_new_figure_reaches_both_pages(tmp_path):
    results = Results({"CPU": "Z80", "instruction set": "AVX2"})
    results.add("dense", [{"model": "Linear_64", "events": 64, "cpu (ns)": 250.0, "ONNX Runtime (ns)": 1234.0}])
    results.write(copy_of_pages(tmp_path) / pages.RESULTS)
    assert pages.out_of_date(tmp_path) == list(pages.PAGES)
    pages.rewrite(tmp_path)
    assert pages.out_of_date(tmp_path) == []
    readme, performance = ((tmp_path / page).read_text() for page in pages.PAGES)
    assert "| 64 | 0.250 µs | 4.9 times as fast as ONNX Runtime |" in readme and "Z80" in readme
    assert "| Linear_64 | 64 | 250 | 1,234 |" in performance and "| CPU | Z80 |" in performance


def test_a_row_replaces_its_like_and_keeps_no_comparison():
    results = Results()
    results.add("dense", [{"events": 1, "ns": 5.0}, {"events": 2, "ns": 4.0}])
    results.add("dense", [{"events": 1, "ns": 3.0, AGAINST: 2.0}])
    assert table(results.suites["dense"]) == "| events | ns |\n| --- | --- |\n| 1 | 3.00 |\n| 2 | 4.00 |"


def test_hosts_are_not_mixed(settings, tmp_path):
    Results({"CPU": "Z80"}).write(file := tmp_path / "results.json")
    assert "from another host: its CPU is 'Z80'" in benchmark(settings, "growth", "--results", file, succeeds=False)
    assert Results.read(file) == Results({"CPU": "Z80"})


def test_contenders_take_turns(tmp_path):
    order = []
    timers = {name: partial(order.append, name) for name in "ab"}
    times = take_turns(Settings(tmp_path, seconds=0, turns=3), timers, lambda timer: timer())
    assert order[:2] == ["a", "b"] and [len(own) for own in times.values()] == [3, 3]


@builds
@pytest.mark.all
def test_from_a_run_to_the_plots(settings, tmp_path):
    file = copy_of_pages(tmp_path) / pages.RESULTS
    benchmark(settings, "batches", "depths", "--only", "dense", "depth 4", "--results", file)
    results = Results.read(file)
    measured = [(row["cache"], row["events"]) for row in results.suites["batches"]]
    assert measured == [(cache, 2**power) for cache in ("warm", "flushed") for power in range(11)]
    assert {"CPU", "compiler", "ONNX Runtime", "XGBoost"} <= set(results.host)
    pages.rewrite(tmp_path)
    assert pages.out_of_date(tmp_path) == []

    results.suites["depths"][0]["linked (ns)"] += 1
    results.write(file)
    assert pages.out_of_date(tmp_path) == ["docs/reference/forest_depths.png"]


def several_inputs_and_outputs(last_scale, path):
    b = Builder()
    jets, tracks = b.input("jets", [None, 5]), b.input("tracks", [None, "tracks", 3])
    weights, hits = b.input("weights", [None, "tracks", 1]), b.input("hits", [None, 2, None])
    return saved(b.model(b.dense(jets, 5, 4), b.Mul(tracks, weights), b.Mul(hits, last_scale)), path)


@builds
@pytest.mark.ci
def test_a_race_passes_every_size_and_compares_every_output(settings, tmp_path):
    sizes = {"tracks": 7, "hits_2": 11}
    model = Model("several", "several.onnx", write=partial(several_inputs_and_outputs, 2.0), sizes=sizes)
    calls = write_calls([model.inputs(settings, 3)], tmp_path / "calls")
    contenders = field(settings, model, calls)
    check_agreement(contenders)
    assert [y.size for y in contenders["cpu"].outputs()] == [3 * 4, 3 * 7 * 3, 3 * 2 * 11]

    other = several_inputs_and_outputs(3.0, tmp_path / "other.onnx")
    contenders[ONNX_RUNTIME] = Contender(build.onnx_runtime(settings), calls, other)
    with pytest.raises(AssertionError, match="output 2 of cpu disagrees"):
        check_agreement(contenders)


@builds
@pytest.mark.ci
def test_single_operators_of_other_types_and_sizes(settings, tmp_path):
    benchmark(
        settings, "operators", "--only", "NonZero", "Cast: float64", "--results", file := tmp_path / "results.json"
    )
    rows = Results.read(file).suites["operators"]
    assert [(row["operator"], row["operands"]) for row in rows] == [
        ("Cast", "`float64 [2048, 128]; to=float32`"),
        ("NonZero", "`bool [262144]`"),
    ]
    (model,) = (model for model in OPERATORS if model.name.startswith("NonZero"))
    inputs = model.inputs(settings, 1)
    for contender in field(settings, model, write_calls([inputs], tmp_path / "calls")).values():
        np.testing.assert_array_equal(contender.outputs()[0], np.flatnonzero(inputs["x0"]))


def test_every_operator_has_a_file_of_its_own():
    assert len({model.file for model in OPERATORS}) == len(OPERATORS)


def test_only_the_given_share_of_values_may_differ():
    def giving(*values):
        return SimpleNamespace(outputs=lambda: [np.array(values)])

    contenders = {ONNX_RUNTIME: giving(1, 2, 3, 4), "cpu": giving(1, 2.1, 3, np.nan)}
    check_agreement(contenders, tolerance=0.1, share=0.25)
    for limits in {"tolerance": 0.1}, {"share": 0.25}:
        with pytest.raises(AssertionError, match="output 0 of cpu disagrees"):
            check_agreement(contenders, **limits)


@builds
@pytest.mark.all
def test_a_modern_model_beside_both_peers(settings, tmp_path):
    benchmark(settings, "modern", "--only", "deep sets", "--results", file := tmp_path / "results.json")
    (row,) = Results.read(file).suites["modern"]
    peer = min(row["ONNX Runtime (µs)"], row["OpenVINO (µs)"])
    assert row["faster peer / cpu"] == pytest.approx(peer / row["cpu (µs)"], 0.01) and row["cpu (MB)"] > 1


@builds
@pytest.mark.all
def test_plug_ins_and_ragged_calls(settings, tmp_path):
    benchmark(settings, "plugins", "ragged", "--only", "duplicate", "tagger", "--results", file := tmp_path / "r.json")
    for (row,) in Results.read(file).suites.values():
        assert row.pop("model") and len(row) == 6 and all(value > 0 for value in row.values())


@builds
@pytest.mark.ci
def test_a_run_goes_on_after_a_failure(settings, tmp_path):
    (tmp_path / "rootbench").mkdir()
    saved(mlp(), tmp_path / "rootbench/LSTM_d10_L20_h8_B1.onnx")
    options = ("--models", tmp_path, "--results", file := tmp_path / "results.json")
    output = benchmark(settings, "networks", "bounds", "--only", "conv3d", "lstm", *options, succeeds=False)
    assert "Failed: networks: Conv3d_d32_L4_B1; bounds: Conv3d_d32_L4_B1." in output
    (race,), (bounds,) = Results.read(file).suites.values()
    assert race.pop("model") == bounds.pop("model") == "LSTM_d10_L20_h8_B1"
    assert all(value > 0 for value in (*race.values(), *bounds.values()))


@builds
@pytest.mark.all
def test_against_another_checkout(settings, tmp_path):
    for part in ("generator", "runtime"):
        shutil.copytree(ROOT / part, tmp_path / part)
    options = ("--only", "Linear_64", "--against", tmp_path, "--results", file := tmp_path / "results.json")
    output = benchmark(settings, "dense", "builds", "python", *options)
    assert output.count(f"| {AGAINST} |") == 2 and AGAINST not in file.read_text()
    assert list(json.loads(file.read_text())["suites"]) == ["dense", "builds", "python"]

    (tmp_path / "generator/sofiegen/__main__.py").write_text("raise SystemExit('the other generator ran')")
    assert "the other generator ran" in benchmark(settings, "dense", *options, succeeds=False)


@builds
@pytest.mark.ci
def test_the_forest_race(settings):
    single, batch = forests.race_forest(models.xgboost_forest(5, 4), settings)
    assert list(single)[2:] == ["cpu (ns)", "ONNX Runtime (ns)", "plain loop (ns)", "tl2cgen (ns)"]
    assert list(batch) == [*single, "trainer (ns)"]


@pytest.mark.ci
@pytest.mark.parametrize("model", models.NETWORKS, ids=lambda model: model.name)
def test_the_inputs_of_a_real_network_are_valid(model, tmp_path):
    settings = Settings(tmp_path, folder_from_environment("SOFIE_MODELS"))
    outputs = onnx_runtime(onnx.load(model.path(settings)), model.inputs(settings, 1))
    assert all(np.isfinite(values).all() and values.any() and len(values) == 1 for values in outputs.values())


@builds
@pytest.mark.ci
def test_the_growth_of_the_generator(settings):
    assert [row["nodes"] for case in SUITES["growth"][::2] for row in case.rows(settings)] == [1000, 1000, 8]


@pytest.mark.all
def test_the_workspace(tmp_path):
    rows = workspace.rows(Settings(tmp_path, bazel=str(tool("bazel/bazel8"))), models=2)
    assert [row["seconds"] > 0 for row in rows] == [True] * 4


@pytest.mark.all
def test_the_device_race(settings):
    row = next(iter(devices.ON_SYCL[0].rows(settings)))
    assert list(row)[3:] == [f"{name} (µs)" for name in ("sycl", "sycl, oneMKL", "PyTorch", "cpu", "ONNX Runtime")]
