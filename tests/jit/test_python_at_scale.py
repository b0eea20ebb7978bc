"""The cache behind sofiegen.compile, the GIL, and pickles."""

import json
import logging
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

import sofiegen
from sofiegen.jit import compiling
from sofiegen.options import Options
from support.models import Builder, saved
from support.tools import ROOT, run

# Prints what a new process gets for x = [1, 2], and which slow packages it imported.
NEW_PROCESS = """
import json, sys, sofiegen
y = sofiegen.compile(sys.argv[1]).run([[1, 2]])["y"].ravel().tolist()
print(json.dumps([y, sorted({"onnx", "torch", "sofiegen.pipeline"} & set(sys.modules))]))
"""


@pytest.fixture(autouse=True)
def builds(tmp_path, monkeypatch):
    """Gives each test its own cache, and counts the compiler's builds."""
    log, compiler = tmp_path / "builds", tmp_path / "cxx"
    log.touch()
    count = f'case "$*" in --version | *" -M "*) ;; *) echo >>"{log}";; esac'
    compiler.write_text(f'#!/bin/sh\n{count}\nexec "{ROOT}/tests/support/quick_cxx" "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("SOFIE_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(log.read_text())


def scaling(factor):
    b = Builder()
    return b.model(b.Mul(b.input("x", ["N", 2]), b.constant(np.full(2, factor, "f"), "w"), output="y"))


def result(source, **flags):
    return sofiegen.compile(source, **flags).run([[1, 2]])["y"].ravel().tolist()


def in_new_process(path, **options):
    *remarks, last = run(sys.executable, "-c", NEW_PROCESS, path, **options).splitlines()
    return *json.loads(last), remarks


def rewrite(path, old, new):
    """Keeps the size and the time of the file, which is all that a careless cache would look at."""
    before, content = path.stat(), path.read_bytes()
    assert old in content and len(old) == len(new)
    path.write_bytes(content.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_new_process_translates_nothing_and_still_sees_a_change(builds, tmp_path):
    path = saved(scaling(3), tmp_path / "m.onnx")
    assert result(path, weights="file") == result(path) == [3, 6]
    assert in_new_process(path) == ([3, 6], [], [])
    rewrite(path, np.float32(3).tobytes(), np.float32(5).tobytes())
    assert result(path, weights="file") == [5, 10]
    assert builds() == 2


@pytest.mark.ci
def test_of_many_processes_one_translates_and_builds(builds, tmp_path):
    command = [sys.executable, "-c", NEW_PROCESS, saved(scaling(3), tmp_path / "m.onnx")]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert [y for y, _ in results] == [[3, 6]] * 4
    assert sum(bool(imported) for _, imported in results) == builds() == 1


@pytest.mark.ci
def test_every_file_that_was_read_counts(tmp_path, monkeypatch):
    for folder, factor in [("a", 3), ("b", 4)]:
        (tmp_path / folder).mkdir()
        onnx.save(
            scaling(factor), tmp_path / folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
        )
        (tmp_path / folder / "w.dat").write_text(f"tensor_w 2\n{factor} 7\n")
    for folder, factor in [("a", 3), ("b", 4)]:
        monkeypatch.chdir(tmp_path / folder)
        assert result("m.onnx", weights="file") == [factor, 2 * factor]
        assert result(tmp_path / "a/m.onnx", weights="file", initializers="w.dat") == [factor, 14]
    rewrite(Path("w.dat"), b"7", b"8")
    assert result(tmp_path / "a/m.onnx", weights="file", initializers="w.dat") == [4, 16]
    rewrite(Path("w"), np.float32(4).tobytes(), np.float32(5).tobytes())
    assert result("m.onnx", weights="file") == [5, 10]
    Path("w").unlink()
    with pytest.raises(sofiegen.ModelError, match="cannot read its data file"):
        result("m.onnx", weights="file")


@pytest.mark.all
def test_flags_and_the_compiler_count(builds, monkeypatch):
    assert result(scaling(3)) == result(scaling(3)) == [3, 6]
    with pytest.raises(ValueError, match=r"takes \[2, 2\]"):
        result(scaling(3), dim={"N": 2})
    monkeypatch.setenv("CXX", f"{os.environ['CXX']} --no-such-flag")
    with pytest.raises(sofiegen.BuildError, match="no-such-flag"):
        result(scaling(3))


@pytest.mark.all
def test_the_sources_of_the_generator_and_the_runtime_count(builds, tmp_path):
    for folder in ("generator/sofiegen", "runtime"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path, options = saved(scaling(3), tmp_path / "m.onnx"), {"env": {"PYTHONPATH": str(tmp_path / "generator")}}
    for changed, translates, total in [
        (None, True, 1),
        ("generator/sofiegen/lowering/lower.py", True, 1),
        ("runtime/sofie/simd/dispatch.hxx", False, 2),
    ]:
        if changed:
            (tmp_path / changed).write_text((tmp_path / changed).read_text() + "\n")
        assert ("sofiegen.pipeline" in in_new_process(path, **options)[1]) == translates
        assert builds() == total


def test_a_header_that_holds_the_runtime_is_translated_again_when_that_changes(tmp_path, monkeypatch):
    path, translated = saved(scaling(3), tmp_path / "m.onnx"), mock.Mock(wraps=compiling._translated)
    monkeypatch.setattr(compiling, "_translated", translated)
    for runtime, count in [("old", 1), ("old", 1), ("new", 2)]:
        monkeypatch.setattr(compiling, "runtime_digests", mock.Mock(return_value=[runtime]))
        compiling._code(path, Options(header_only=True))
        assert translated.call_count == count


@pytest.mark.ci
def test_a_process_that_runs_an_older_generator_leaves_no_record(tmp_path):
    for folder in ("generator/sofiegen", "runtime"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path, options = saved(scaling(3), tmp_path / "m.onnx"), {"env": {"PYTHONPATH": str(tmp_path / "generator")}}
    upgrade = "open(sofiegen.pipeline.__file__, 'a').write('#')"
    run(
        sys.executable,
        "-c",
        f"import sys, sofiegen.pipeline; {upgrade}; sofiegen.compile(sys.argv[1])",
        path,
        **options,
    )
    assert "sofiegen.pipeline" in in_new_process(path, **options)[1]


def custom(folder, header):
    b = Builder()
    model = b.model(b.Mine(b.input("x", ["N", 2]), domain="test", output="y"))
    model.opset_import.add(domain="test", version=1)
    folder.mkdir()
    (folder / "mine.hxx").write_text(header)
    table = '[[operator]]\nname = "test.Mine"\nheader = "mine.hxx"\ninputs = ["x"]\nexpression = "1 * mine(x)"\n'
    (folder / "operators.toml").write_text(table)
    return saved(model, folder / "m.onnx"), folder / "operators.toml"


@pytest.mark.ci
def test_the_headers_of_custom_operators_count(builds, tmp_path):
    header = '#include "../inner.hxx"\ninline float mine(float x) { return factor * x; }\n'
    path, operators = custom(tmp_path / "a $folder #1", header)
    (tmp_path / "inner.hxx").write_text("constexpr float factor = 3;\n")
    assert result(path, operators=operators) == result(path, operators=operators) == [3, 6]
    assert builds() == 1
    rewrite(tmp_path / "inner.hxx", b"3", b"4")
    assert result(path, operators=operators) == [4, 8]
    rewrite(operators, b"1 *", b"2 *")
    assert result(path, operators=operators) == [8, 16]


@pytest.mark.ci
def test_a_header_that_comes_before_the_one_that_was_found(tmp_path, monkeypatch):
    path, operators = custom(tmp_path / "own", "inline float mine(float x) { return 3 * x; }\n")
    (tmp_path / "own/mine.hxx").rename(tmp_path / "mine.hxx")
    monkeypatch.setenv("CPATH", str(tmp_path))
    assert result(path, operators=operators) == [3, 6]
    (tmp_path / "own/mine.hxx").write_text("inline float mine(float x) { return 4 * x; }\n")
    assert result(path, operators=operators) == [4, 8]


@pytest.mark.ci
def test_a_header_that_appears_beside_the_one_that_includes_it(tmp_path):
    path, operators = custom(tmp_path / "own", '#include "detail/formula.hxx"\n')
    (tmp_path / "own/detail").mkdir()
    (tmp_path / "own/detail/formula.hxx").write_text('#include "factor.hxx"\nfloat mine(float x) { return k * x; }\n')
    (tmp_path / "own/factor.hxx").write_text("constexpr float k = 3;\n")
    assert result(path, operators=operators) == [3, 6]
    (tmp_path / "own/detail/factor.hxx").write_text("constexpr float k = 4;\n")
    assert result(path, operators=operators) == [4, 8]


@pytest.mark.ci
def test_a_call_does_not_hold_the_gil(tmp_path):
    header = 'extern "C" int PyGILState_Check();\ninline float mine(float x) { return x + PyGILState_Check(); }\n'
    path, operators = custom(tmp_path / "gil", header)
    assert result(path, operators=operators) == [1, 2]


@pytest.mark.ci
def test_remarks_are_logged_every_time(caplog, tmp_path):
    import xgboost

    x = np.random.default_rng(0).normal(size=(2, 50, 2))
    booster = xgboost.XGBRegressor(early_stopping_rounds=2, n_jobs=1)
    booster.fit(x[0], x[0, :, 0], eval_set=[(x[1], x[1, :, 1])], verbose=False).save_model(path := tmp_path / "m.json")
    with caplog.at_level(logging.ERROR, "sofiegen"):
        result(path)
    assert not caplog.messages
    y = result(path)
    (remark,) = caplog.messages
    assert remark.startswith(f"sofiegen: {path}: ")
    assert in_new_process(path) == (y, [], [remark])


@pytest.mark.all
def test_a_damaged_or_deleted_cache(tmp_path):
    path, cache = saved(scaling(3), tmp_path / "m.onnx"), tmp_path / "cache"
    assert in_new_process(path)[0] == [3, 6]
    for pattern in ("*.so", "*.code", "*.json"):
        for file in cache.glob(pattern):
            file.write_bytes(file.read_bytes()[:20])
        assert result(path) == [3, 6]
    model = sofiegen.compile(path)
    shutil.rmtree(cache)
    assert pickle.loads(pickle.dumps(model)).run([[1, 2]])["y"].tolist() == [[3, 6]]


def test_a_cache_that_cannot_be_written(monkeypatch, tmp_path):
    monkeypatch.setenv("SOFIE_CACHE_DIR", str(tmp_path / "builds/cache"))
    with pytest.raises(sofiegen.BuildError, match=r"cannot write to .*Set SOFIE_CACHE_DIR"):
        result(scaling(3))


@pytest.mark.ci
def test_dask_workers_need_no_model_file_cache_or_compiler(tmp_path):
    from distributed import Client, LocalCluster

    path = saved(scaling(3), tmp_path / "m.onnx")
    models = [sofiegen.compile(path, weights=weights) for weights in ("embed", "file")]
    path.unlink()
    shutil.rmtree(tmp_path / "cache")

    def task(number):
        return [model.run([[number, 1]])["y"].tolist() for model in models], os.getpid()

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    elsewhere = {"SOFIE_CACHE_DIR": str(tmp_path / "workers"), "CXX": "no-such-compiler"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, env=elsewhere, local_directory=tmp_path, **options) as cluster,
        Client(cluster) as client,
    ):
        results = client.gather(client.map(task, range(16)))
    assert [y for y, _ in results] == [[[[3 * number, 3]]] * 2 for number in range(16)]
    assert os.getpid() not in {process for _, process in results}
    assert sorted(file.suffix for file in (tmp_path / "workers").iterdir()) == [".safetensors", ".so", ".so"]


@pytest.mark.ci
def test_the_dask_example():
    output = run(sys.executable, ROOT / "examples/dask/run.py")
    dask, trainer = (list(map(int, row.split())) for row in re.findall(r"^(?:Dask|XGBoost): +\[(.*)\]$", output, re.M))
    assert dask == trainer
    assert sum(dask) == 40_000 and min(dask) > 0
