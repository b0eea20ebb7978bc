"""Builds and runs the races, prints a table, and draws the SOFIE experiment."""

import argparse
import csv
import os
from pathlib import Path

import onnxruntime

from benchmarks.cases import EXPERIMENT, Case, real_models, sofie_experiment
from benchmarks.inputs import normal_inputs, write_inputs
from benchmarks.plot import plot
from benchmarks.race import Race

_COLUMNS = ("model", "batch", "cache", "isa", "contender", "ns_per_event")


def race(case: Case, folder: Path, rounds: int) -> list[dict[str, str]]:
    built = Race(case.path, folder / case.name)
    results: list[dict[str, str]] = []
    times = {}
    for cache in ("warm", "flushed") if case.flushed else ("warm",):
        for batch in case.batches:
            inputs = write_inputs(normal_inputs(case.path, batch), folder / case.name / f"inputs_{batch}")
            isa, calls = built.run(inputs, cache, rounds)
            ns = times[cache, batch] = {contender: time / batch for contender, time in calls.items()}
            for contender, time in ns.items():
                row = (case.name, str(batch), cache, isa, contender, f"{time:.1f}")
                results.append(dict(zip(_COLUMNS, row, strict=True)))
            print(
                f"| {case.name} | {batch} | {cache} | {isa} | {ns['cpu']:.0f} | {ns['blas']:.0f} "
                f"| {ns['onnxruntime']:.0f} | {ns['onnxruntime'] / ns['cpu']:.2f} | {built.cpu_build.seconds:.1f} |",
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
