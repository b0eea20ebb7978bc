import pickle
import resource
import sys
from pathlib import Path

import pytest

from sofiegen.cli import main
from support.models import Builder, mlp, saved
from support.random_graph import random_graph
from support.tools import run

SOFIEGEN = (sys.executable, "-m", "sofiegen")


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(mlp(), tmp_path / "net.onnx")


def generate(*arguments):
    assert main(["generate", *arguments]) == 0


def snapshot(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_include_dir(capsys):
    assert main(["include-dir"]) == 0
    assert Path(capsys.readouterr().out.strip(), "sofie/cpu.hxx").is_file()


@pytest.mark.parametrize(
    ("file", "name", "namespace"),
    [
        ("net.onnx", "net", "net"),
        ("Tagger v1.2.ONNX", "Tagger v1.2", "Tagger_v1_2"),
        ("3layer.onnx", "3layer", "model_3layer"),
        ("class.onnx", "class", "class_"),
        ("мюон.onnx", "мюон", "model"),
    ],
)
def test_default_names(file, name, namespace):
    generate(str(saved(mlp(), Path(file))), "-o", "out/deep")
    assert set(snapshot("out/deep")) == {f"{name}.hxx", f"{name}.cxx", f"{name}.safetensors"}
    assert f"namespace sofie::{namespace} {{" in Path(f"out/deep/{name}.hxx").read_text()


def test_exact_paths():
    generate("net.onnx", "--header", "inc/a.h", "--source", "src/b.cc", "--weights-out", "c.w", "--weights", "file")
    source = Path("src/b.cc").read_text()
    assert '#include "../inc/a.h"' in source and '"c.w"' in source
    assert Path("inc/a.h").exists() and Path("c.w").exists()


def test_sizes_shapes_and_outputs():
    b = Builder()
    x, y = b.input("x", None), b.input("y", [None, None, "P"])
    saved(b.model(b.Relu(b.Neg(x, output="inner"), output="last"), y), Path("net.onnx"))
    generate("net.onnx", "-o", ".", "--shape", "x=jets,28", "--dim", "P=5", "--outputs", "y,inner")
    header = " ".join(Path("net.hxx").read_text().split())
    assert (
        "infer(std::size_t n_jets, const float* in_x, std::size_t n_N, std::size_t n_y_1, const float* in_y)" in header
    )
    assert "out_y: 'y', float32 [N, y_1, 5] // out_inner: 'inner', float32 [jets, 28]" in header


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--header", "a.hxx"],
        ["-o", ".", "--dim", "N"],
        ["-o", ".", "--shape", "x=-1,6"],
        ["--header", "a.hxx", "--source", "a.cxx", "--weights", "file"],
        ["--header", "a.hxx", "--source", "a.cxx", "--header-only"],
    ],
)
def test_misuse(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(["generate", "net.onnx", *arguments])
    assert set(snapshot(".")) == {"net.onnx"}


def test_output_depends_on_neither_path_nor_hash_seed_nor_locale(tmp_path):
    model, _ = random_graph(0, steps=120)
    for folder, seed, locale in [("a", "1", "C"), ("somewhere/else", "2", "C.UTF-8")]:
        path = saved(model, tmp_path / folder / "net.onnx")
        run(*SOFIEGEN, "generate", path, "-o", path.parent, env={"PYTHONHASHSEED": seed, "LC_ALL": locale})
    assert snapshot("a") == snapshot("somewhere/else")


def test_the_header_is_the_same_for_every_back_end_and_under_a_label_for_every_training():
    def header(*flags, seed=0):
        generate(str(saved(mlp(seed=seed), Path("net.onnx"))), "-o", "out", *flags)
        return Path("out/net.hxx").read_text()

    assert header() == header("--backend", "blas") != header(seed=1)
    assert header("--label=a") == header("--label=a", "--weights", "file", seed=1) != header("--label=b")


def test_retraining_touches_only_the_weights_file():
    def times():
        return {path.name: path.stat().st_mtime_ns for path in Path("out").iterdir()}

    generate("net.onnx", "-o", "out", "--weights", "file")
    before = times()
    generate(str(saved(mlp(seed=1), Path("net.onnx"))), "-o", "out", "--weights", "file")
    assert [name for name, time in times().items() if time != before[name]] == ["net.safetensors"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (mlp().SerializeToString()[:300], "cut short"),
        (b"pt,eta\n1.5,2.5\n", "not an ONNX, Keras, PyTorch, XGBoost, LightGBM or TMVA model"),
        (pickle.dumps({"weights": [1.0]}), "this is a pickle"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        (None, "No such file"),
    ],
    ids=["empty", "truncated", "text", "pickle", "lfs", "missing"],
)
def test_a_bad_file_gets_one_line_and_leaves_earlier_outputs(content, cause):
    generate("net.onnx", "-o", "out")
    before = snapshot("out")
    Path("net.onnx").unlink()
    if content is not None:
        Path("net.onnx").write_bytes(content)
    (line,) = run(*SOFIEGEN, "generate", "net.onnx", "-o", "out", succeeds=False).splitlines()
    assert line.startswith("sofiegen: net.onnx: ") and cause in line
    assert snapshot("out") == before


_WITH_LITTLE_MEMORY = """
import resource, sys
from sofiegen.cli import main

assert main([sys.argv[2], "net.onnx", *sys.argv[3:]]) == 0  # So that the limit leaves room for every import.
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + int(sys.argv[1]) * 2**20,) * 2)
sys.exit(main([sys.argv[2], "large.onnx", *sys.argv[3:]]))
"""


@pytest.mark.parametrize(
    "arguments",
    [
        "8 generate --header out/a.hxx --source out/a.cxx",
        pytest.param("48 generate --header out/a.hxx --source out/a.cxx", marks=pytest.mark.ci),
        pytest.param("48 test-source -o out/test.cxx --include a.hxx", marks=pytest.mark.ci),
    ],
    ids=["reading", "parsing", "another_command"],
)
def test_running_out_of_memory_gets_one_line_and_leaves_earlier_outputs(arguments):
    command, *flags = arguments.split()[1:]
    assert main([command, "net.onnx", *flags]) == 0
    before = snapshot("out")
    saved(mlp((3000, 3000)), Path("large.onnx"))
    (line,) = run(sys.executable, "-c", _WITH_LITTLE_MEMORY, *arguments.split(), succeeds=False).splitlines()
    assert line.startswith("sofiegen: large.onnx: out of memory.")
    assert snapshot("out") == before


def test_running_out_of_space_leaves_earlier_outputs():
    generate("net.onnx", "-o", "out")
    before = snapshot("out")
    saved(mlp((7, 100, 4)), Path("net.onnx"))

    def room_for_the_header_alone():
        room = Path("out/net.hxx").stat().st_size + 100
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    output = run(*SOFIEGEN, "generate", "net.onnx", "-o", "out", succeeds=False, preexec_fn=room_for_the_header_alone)
    assert output == "sofiegen: cannot write out/net.cxx: File too large. Check the output path.\n"
    assert snapshot("out") == before


@pytest.mark.parametrize("source", ["a.hxx", "net.onnx", "."])
def test_an_output_never_overwrites_something_else(source):
    before = snapshot(".")
    assert main(["generate", "net.onnx", "--header", "a.hxx", "--source", source]) == 1
    assert snapshot(".") == before


_KILLED_AT_A_STEP = """
import os, signal, sys
from sofiegen.cli import main

steps = iter(range(int(sys.argv[1]), -1, -1))

def before(event, arguments):
    if event in ("open", "os.rename") and ".sofiegen-" in str(arguments[0]) and next(steps) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(before)
main(["generate", "net.onnx", "-o", "out"])
"""


@pytest.mark.parametrize(("steps", "replaced"), [(2, 0), (3, 0), (5, 2)], ids=["writing", "written", "renaming"])
def test_a_kill_leaves_each_output_whole(steps, replaced):
    generate("net.onnx", "-o", "out")
    old = snapshot("out")
    generate(str(saved(mlp((7, 100, 4)), Path("net.onnx"))), "-o", "new")
    new = snapshot("new")
    assert run(sys.executable, "-c", _KILLED_AT_A_STEP, steps, succeeds=False) == ""
    found = snapshot("out")
    assert all(found[name] in (old[name], new[name]) for name in old)
    assert sum(found[name] == new[name] for name in old) == replaced
    generate("net.onnx", "-o", "out")
    assert snapshot("out").items() >= new.items()
