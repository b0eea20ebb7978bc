"""Runs suites of benchmarks, prints their tables, and adds their figures to a results file."""

import argparse
import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import build
from benchmarks.results import Results, Row, table, this_host
from benchmarks.settings import Settings
from benchmarks.suites import SUITES
from benchmarks.suites.case import Case

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"), "1")
_USUAL = [suite for suite in SUITES if suite not in ("devices", "gpu")]


def _parser() -> argparse.ArgumentParser:
    def absolute(path: str) -> Path:
        return Path(path).resolve()

    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    add, default = parser.add_argument, " (default: %(default)s)"
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all but the last two)")
    add("--only", nargs="+", default=[""], metavar="PART", help="the cases whose names have one of these parts")
    add("--models", type=absolute, default=os.environ.get("SOFIE_MODELS"), help="the real models' folder")
    add("--against", type=absolute, metavar="FOLDER", help="another checkout to race; that is printed and not stored")
    add("--out", type=absolute, default="build/benchmarks", help="keeps models and builds" + default)
    add("--results", type=absolute, metavar="FILE", help="default: OUT/results.json")
    add("--seconds", type=float, default=Settings.seconds, help="least time for a contender in a race" + default)
    add("--turns", type=int, default=Settings.turns, help="fewest turns for a contender in a race" + default)
    add("--bazel", default=Settings.bazel, help="the command or its absolute path" + default)
    return parser


def _build_all(settings: Settings, cases: list[Case]) -> None:
    """A build that fails here is tried again by its case, which reports it."""
    builds = {
        (case.model.onnx(settings), variant): case.model
        for case in cases
        for variant in case.variants
        if case.model and (variant != "other" or settings.against) and case.model.path(settings).exists()
    }
    build.shared_object(settings)
    for variant in {variant for (_, variant), model in builds.items() if not model.through_infer}:
        build.caller_and_loader(settings, variant)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for (_, variant), model in builds.items():
            pool.submit(build.ours, settings, model, variant)


def _measure(settings: Settings, chosen: dict[str, list[Case]], results: Results, file: Path) -> list[str]:
    """Goes on after a failure, and gives the cases that failed."""
    failed = []
    for suite, cases in chosen.items():
        rows: list[Row] = []
        for case in cases:
            print(f"{suite}: {case.name}", file=sys.stderr)
            try:
                rows += list(case.rows(settings))
            except Exception:
                traceback.print_exc()
                failed.append(f"{suite}: {case.name}")
            else:
                results.add(suite, rows)
                results.write(file)
        if rows:
            print(f"\n## {suite}\n\n{table(rows)}\n", flush=True)
    return failed


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    settings = Settings(given.out, given.models, given.against, given.seconds, max(given.turns, 1), given.bazel)
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"no suite {min(unknown)!r}. Choose from {', '.join(SUITES)}.")
    if settings.against and not (settings.against / "generator/sofiegen").is_dir():
        parser.error(f"{settings.against} is not a checkout of rules_sofie.")

    def is_chosen(case: Case) -> bool:
        is_available = settings.models or not case.model or case.model.write
        return bool(is_available) and any(part.lower() in case.name.lower() for part in given.only)

    chosen = {suite: list(filter(is_chosen, SUITES[suite])) for suite in given.suites or _USUAL}
    if not any(chosen.values()):
        parser.error("no case is left. Check --only; real models need --models.")

    os.environ.update(_ONE_THREAD, SOFIE_CACHE_DIR=str(settings.out / "cache"))  # Before this_host() loads the BLAS.
    file = given.results or settings.out / "results.json"
    results = Results.read(file)
    try:
        results.continue_on(this_host())
    except ValueError as error:
        sys.exit(f"{file} is from another host: {error}. Delete it, or name another with --results.")

    _build_all(settings, [case for cases in chosen.values() for case in cases])
    if failed := _measure(settings, chosen, results, file):
        sys.exit(f"Failed: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
