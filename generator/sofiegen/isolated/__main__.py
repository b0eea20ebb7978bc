"""The other process. It reads a file from standard input, and writes the result or the refusal as a pickle."""

import importlib
import pickle
import resource
import signal
import sys

from sofiegen.errors import ModelError
from sofiegen.isolated.allowance import allow

_LONGEST_CAUSE = 200

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGPROF, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
parser = importlib.import_module(f"sofiegen.isolated.{sys.argv[1]}")
try:
    content = sys.stdin.buffer.read()
    allow(len(content))
    result = parser.parse(content)
except ModelError as error:
    result = error
except MemoryError:
    result = ModelError("reading it ran out of memory. If memory is free, the file is damaged: save or copy it again.")
except Exception as error:  # Damage surfaces as whatever a library happens to raise.
    result = ValueError(" ".join(str(error).split())[:_LONGEST_CAUSE] or type(error).__name__)
signal.setitimer(signal.ITIMER_PROF, 0)
pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
