"""The time and memory that the other process may take."""

import resource
import signal
from pathlib import Path

from sofiegen.errors import ModelError
from sofiegen.limits import LARGEST_UNPACKED, in_gib

_SECONDS, _BYTES_PER_SECOND = 4, 10**7
_BYTES, _COPIES = 2**27, 4
_INHERITED = resource.getrlimit(resource.RLIMIT_AS)


def allow(size: int) -> None:
    """From now on, what it takes to read so many bytes. Only CPU time counts, so a busy machine refuses nothing."""
    signal.setitimer(signal.ITIMER_PROF, _SECONDS + size / _BYTES_PER_SECOND)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    wanted, (soft, hard) = in_use + _BYTES + _COPIES * size, _INHERITED
    resource.setrlimit(resource.RLIMIT_AS, (wanted if soft == resource.RLIM_INFINITY else min(wanted, soft), hard))


def check_unpacked(size: int) -> None:
    if size > LARGEST_UNPACKED:
        raise ModelError(
            f"its weights unpack to more than {in_gib(LARGEST_UNPACKED)}, which is the limit. Use a smaller model."
        )
