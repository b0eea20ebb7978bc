"""The results file: the host, and each suite's rows."""

import ctypes
import ctypes.util
import json
import os
import platform
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path

from benchmarks import build

Row = dict[str, str | int | float]
"""Its floats are figures, and its other values say what was measured."""

AGAINST = "other / this"
"""The column that compares with another checkout. It is printed, and never stored."""

_PEERS = {
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "xgboost": "XGBoost",
    "xgboost-cpu": "XGBoost",
    "lightgbm": "LightGBM",
    "tl2cgen": "tl2cgen",
    "torch": "PyTorch",
}


def against(times: dict[str, float]) -> Row:
    return {AGAINST: times["other"] / times["cpu"]} if "other" in times else {}


def this_host() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    widest = [isa for flag, isa in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in cpu.get("flags", "").split()]
    host = {
        "CPU": cpu.get("model name", platform.machine()),
        "CPU family and model": f"{cpu.get('cpu family')}, {cpu.get('model', cpu.get('CPU part'))}",
        "cores": str(len(os.sched_getaffinity(0))),
        "instruction set": os.environ.get("SOFIE_ISA") or [*widest, platform.machine()][0],
        "compiler": build.compiler_version(),
        "Python": platform.python_version(),
        "BLAS": build.BLAS,
    }
    with suppress(AttributeError):  # Only OpenBLAS has this function.
        configuration = ctypes.CDLL(ctypes.util.find_library(build.BLAS.removeprefix("-l"))).openblas_get_config
        configuration.restype = ctypes.c_char_p
        host["BLAS"] = " ".join(configuration().decode().split()[:2])
    for package, peer in _PEERS.items():
        with suppress(metadata.PackageNotFoundError):
            host[peer] = metadata.version(package)
    return host


@dataclass
class Results:
    host: dict[str, str] = field(default_factory=dict)
    suites: dict[str, list[Row]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Results":
        return cls(**json.loads(path.read_text())) if path.exists() else cls()

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n")

    def continue_on(self, host: dict[str, str]) -> None:
        for key, value in host.items():
            if self.host.get(key, value) != value:
                raise ValueError(f"its {key} is {self.host[key]!r}, and here that is {value!r}")
        self.host |= host

    def add(self, suite: str, rows: list[Row]) -> None:
        """A row takes the place of an earlier one that measured the same."""
        rounded = [{key: _rounded(value) for key, value in row.items() if key != AGAINST} for row in rows]
        by_subject = {_subject(row): row for row in (*self.suites.get(suite, ()), *rounded)}
        self.suites[suite] = list(by_subject.values())


def _subject(row: Row) -> tuple[object, ...]:
    return tuple(value for value in row.values() if not isinstance(value, float))


def _rounded(value: str | int | float) -> str | int | float:
    return float(f"{value:.4g}") if isinstance(value, float) else value


def figure(value: str | int | float) -> str:
    """A float has three digits, or all those before the point."""
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or value >= 99.95 else f"{value:#.3g}"


def table(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row))
    lines = [columns, ["---"] * len(columns), *([figure(row.get(column, "")) for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
