"""Races forests against their peers, times the engines against depth, and measures builds and memory."""

import argparse
import os
from pathlib import Path

from benchmarks.build import build_model
from benchmarks.forests import depths, models, peers

_DEPTHS = (3, 4, 5, 6, 7, 8, 10, 12, 16)
_TREES_AT_EACH_DEPTH = 128


def _show(title: str, times: dict[str, float]) -> None:
    ours = times["rules_sofie"]
    print(f"{title}: " + "; ".join(f"{name} {ns:.0f} ns ({ns / ours:.1f}x)" for name, ns in times.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run forests", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks/forests"), help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=15, help="turns for each contender (default: %(default)s)")
    parser.add_argument("--quick", action="store_true", help="only the XGBoost race, without tl2cgen, and two depths")
    arguments = parser.parse_args()
    out, rounds = arguments.out, arguments.rounds
    out.mkdir(parents=True, exist_ok=True)
    os.environ["SOFIE_CACHE_DIR"] = str(out / "cache")

    shallow = models.xgboost_forest(out, 500, 6)
    compiled_peer = None if arguments.quick else peers.tl2cgen_library(shallow)
    _show(f"{shallow.stem}, batches", peers.race_batches(shallow, rounds, compiled_peer))
    _show(f"{shallow.stem}, single events", peers.race_single_events(shallow, 10 * rounds, compiled_peer))

    program = depths.build_engines(shallow)
    times = {
        depth: depths.time_engines(program, models.xgboost_forest(out, _TREES_AT_EACH_DEPTH, depth), rounds)
        for depth in (_DEPTHS[:2] if arguments.quick else _DEPTHS)
    }
    depths.plot_depths(times, _TREES_AT_EACH_DEPTH, out / "forest_depths.png")
    for depth, at_depth in times.items():
        print(f"depth {depth}: {at_depth}")
    if arguments.quick:
        return

    for model in (shallow, models.ordered_by_root(shallow)):
        print(f"{model.stem}: {depths.time_engines(program, model, rounds)}")
    leafy = models.lightgbm_forest(out, 300, 255)
    _show(f"{leafy.stem}, batches", peers.race_batches(leafy, max(rounds // 3, 1), None))
    for model in (shallow, leafy, models.million_nodes(models.xgboost_forest(out, _TREES_AT_EACH_DEPTH, _DEPTHS[-1]))):
        build = build_model(model, out / "built", "forest")
        ours, theirs = peers.memory(model)
        print(
            f"{model.stem}, {depths.node_count(model)} nodes: "
            f"{build.seconds:.1f} s and {build.megabytes:.0f} MB to build; "
            f"{ours:.1f} MB at run time, the trainer {theirs:.1f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
