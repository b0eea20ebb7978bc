"""Builds and runs the races, prints a table, and draws the SOFIE experiment."""

import argparse
import csv
import os
import subprocess
from pathlib import Path

import onnxruntime

from benchmarks.build import build_race
from benchmarks.cases import EXPERIMENT, Case, real_models, sofie_experiment
from benchmarks.plot import plot

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"), "1")
_COLUMNS = ("model", "batch", "cache", "isa", "contender", "ns_per_event")


def race(case: Case, folder: Path, rounds: int) -> list[dict[str, str]]:
    program, build_seconds = build_race(case, folder / case.name)
    results: list[dict[str, str]] = []
    times = {}
    for cache in ("warm", "flushed") if case.flushed else ("warm",):
        for batch in case.batches:
            command = [str(program), case.name, str(case.path), str(batch), cache, str(rounds)]
            output = subprocess.check_output(command, env=os.environ | _ONE_THREAD, text=True)
            rows = list(csv.DictReader(output.splitlines(), _COLUMNS))
            results += rows
            ns = times[cache, batch] = {row["contender"]: float(row["ns_per_event"]) for row in rows}
            print(
                f"| {case.name} | {batch} | {cache} | {rows[0]['isa']} | {ns['cpu']:.0f} | {ns['blas']:.0f} "
                f"| {ns['onnxruntime']:.0f} | {ns['onnxruntime'] / ns['cpu']:.2f} | {build_seconds:.1f} |",
                flush=True,
            )
    if case.name == EXPERIMENT:
        plot(times, f"10 dense layers of width 50, one thread, {results[0]['isa']}", folder / f"{EXPERIMENT}.png")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the cases to run (default: all)")
    parser.add_argument("--models", type=Path, default=os.environ.get("SOFIE_MODELS"), help="the real models' folder")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=151, help="turns for each contender (default: %(default)s)")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    cases = [sofie_experiment(arguments.out), *(real_models(arguments.models) if arguments.models else [])]
    known = {case.name: case for case in cases}
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no case {min(unknown)!r}. Choose from {', '.join(known)}; real models need --models.")

    print(f"Nanoseconds an event. ONNX Runtime {onnxruntime.__version__}.\n")
    print("| model | batch | cache | isa | cpu | blas | ONNX Runtime | ONNX Runtime / cpu | build (s) |")
    print("| --- " * 9 + "|")
    results = [row for name in arguments.names or known for row in race(known[name], arguments.out, arguments.rounds)]
    with (arguments.out / "results.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS)
        writer.writeheader()
        writer.writerows(results)
    print(f"\nResults are in {arguments.out}.")


if __name__ == "__main__":
    main()
