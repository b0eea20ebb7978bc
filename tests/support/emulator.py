"""Runs AVX-512 machine code on any host, in Linux booted under the Bochs emulator.

.ci/install/emulator.sh builds the guest.
"""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support.tools import tool

# The guest's last words when the script succeeded and out/ is on the disk.
_SUCCESS = "emulator: exit status 0"

# Bochs wants whole cylinders (16 heads, 63 sectors). This is 1 GB, in a sparse file.
_DISK_BYTES = 2048 * 16 * 63 * 512

_BOCHSRC = """\
# The guest's clock counts instructions, `ips` to the second; emulator.sh tells Linux the same rate.
cpu: model=corei7_skylake_x, ips=100000000, reset_on_triple_fault=0
clock: sync=none
# The guest's files live in memory, and may fill half of it.
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
ata0-master: type=disk, path=disk, mode=flat
ata1-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
# Debian has no `nogui`; `term` draws on a pseudo-terminal of its own.
display_library: term
speaker: enabled=0
sound: driver=dummy
# Powering off is a "panic" too: exit instead of asking what to do.
panic: action=fatal
info: action=ignore
error: action=ignore
"""


def run_with_avx512(folder: Path, script: str, timeout: float = 900) -> None:
    """Runs a busybox `sh` script in a copy of `folder`, then copies its `out/` back to `folder/out/`.

    Programs must be statically linked. `out/` exists when the script starts. Raises RuntimeError, with
    the guest's output, if the script exits non-zero, the guest crashes or `timeout` seconds pass.
    """
    with tempfile.TemporaryDirectory(prefix="sofie-emulator-") as name:
        run = Path(name)
        (run / "boot.iso").symlink_to(tool("emulator/boot.iso"))
        (run / "script").write_text(script)
        _write_disk(run / "disk", folder, run / "script")
        _boot(run, timeout)
        with tarfile.open(run / "disk", "r:") as tar:  # The guest overwrote the disk with a tar of out/.
            for member in tar:
                if member.isfile() or member.islnk():
                    target = folder / member.name
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(tar.extractfile(member).read())


def _write_disk(path: Path, folder: Path, script: Path) -> None:
    """Writes the guest's input: a tar from 1 MiB on, and before it the tar's length in MiB."""
    with path.open("wb") as disk:
        disk.seek(2**20)
        with tarfile.open(fileobj=disk, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as tar:
            tar.add(folder, "work")
            tar.add(script, "script")
        length = disk.tell() // 2**20
        disk.seek(0)
        disk.write(b"%d\n" % length)  # Without it, busybox tar would read on to the end of the disk.
        disk.truncate(_DISK_BYTES)


def _boot(run: Path, timeout: float) -> None:
    """Runs Bochs in the folder `run` until the guest powers off, and raises unless it succeeded."""
    (run / "bochsrc").write_text(_BOCHSRC)
    (run / "console").touch()
    # Debian's Bochs starts in its debugger: continue, and quit if it ever stops there again.
    (run / "debugger").write_text("continue\nquit\n")
    problem = "failed"
    with (run / "log").open("wb") as log:
        try:
            subprocess.run(
                ["bochs", "-f", "bochsrc", "-rc", "debugger"],
                cwd=run,
                env={**os.environ, "TERM": "vt100"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=timeout,
                check=False,  # Bochs exits with 1 after a clean power-off too.
            )
        except subprocess.TimeoutExpired:
            problem = f"timed out after {timeout:g} s"
    console = (run / "console").read_text(errors="replace")
    if problem != "failed" or _SUCCESS not in console:
        log_tail = (run / "log").read_text(errors="replace")[-1000:]
        raise RuntimeError(f"The emulated run {problem}. Guest output:\n{console}\nBochs output:\n{log_tail}")
