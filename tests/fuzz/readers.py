"""Fuzzes the generator with atheris: `python -m fuzz.readers TARGET FOLDER [libFuzzer's flags]`, in tests/.

Every outcome must be C++ or a one-line refusal, soon and in little memory. Anything else goes to FOLDER/findings, once
for each place in the code, and the run goes on.
"""

import importlib
import logging
import random
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import atheris

_MOST_SECONDS, _MOST_BYTES = 20, 2**30


def _too_slow(*_):
    raise SystemExit("too slow")  # Which no reader takes for damage.


def _limit_resources():
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + _MOST_BYTES, resource.RLIM_INFINITY))
    signal.signal(signal.SIGVTALRM, _too_slow)
    warnings.simplefilter("error")
    logging.disable()


def main(name, folder, *flags):
    with atheris.instrument_imports(include=["sofiegen.readers", "sofiegen.lowering", "sofiegen.ops"]):
        import sofiegen.pipeline
        from sofiegen.lowering.registry import operator_names

        # Readers and operators are imported on use, which would be too late.
        operator_names()
        for module in (*(reader.module for reader in sofiegen.readers.READERS), "onnx_ml", "initializers.format_1"):
            importlib.import_module(f"sofiegen.readers.{module}")
    from fuzz.targets import TARGETS

    target, folder = TARGETS[name], Path(folder)
    corpus, findings = folder / "corpus", folder / "findings"
    for path in (corpus, findings):
        path.mkdir(parents=True, exist_ok=True)
    # An input's first line says which seed it stems from, for the files that go with it.
    for number, (context, content) in enumerate(target.seeds()):
        target.use(context, content, folder)
        (corpus / f"seed{number}").write_bytes(f"{context}\n".encode() + content)

    def try_one(data):
        context, _, content = data.partition(b"\n")
        signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS)
        try:
            try:
                if content:
                    target.use(context.decode(), content, folder)
            except sofiegen.ModelError as refusal:
                assert str(refusal).endswith("."), refusal
        except (Exception, SystemExit) as error:
            own = [frame for frame in traceback.extract_tb(error.__traceback__) if "sofiegen" in frame.filename]
            place = f"{Path(own[-1].filename).stem}-{own[-1].lineno}" if own else "message"
            (findings / f"{type(error).__name__}-{place}").write_bytes(content)
            (findings / f"{type(error).__name__}-{place}.txt").write_text(ascii(context) + traceback.format_exc())
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def mutated(data, longest, seed):
        chance = random.Random(seed)
        context, _, content = data.partition(b"\n")
        is_blind = chance.random() < 0.25 or not content
        content = atheris.Mutate(content, len(content) + 64) if is_blind else target.mutate(content, chance)
        return (context + b"\n" + content)[:longest]

    _limit_resources()
    settings = ["-max_len=300000", "-len_control=0", "-reload=0", "-rss_limit_mb=0", f"-artifact_prefix={findings}/"]
    atheris.Setup([sys.argv[0], str(corpus), *settings, *flags], try_one, custom_mutator=mutated)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
