"""Checks the files of an ONNX model's external data. A model from a stranger must not make us copy any other file."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from sofiegen.errors import ModelError

_MOST_LINKS = 40
"""In one chain, as in Linux."""
# They name each file by a hash, so only who has a file can link straight to it. The group holds the store's users.
_STORES = (
    re.compile(r"(.*)/\.git/annex/objects/.+"),
    re.compile(r"(.*)/\.dvc/cache/.+"),
    re.compile(r"(.*)/blobs/(?:[0-9a-f]{2}/)?[0-9a-f]{40,}"),
    re.compile(r"(.*/(?:nix|gnu)/store)/[0-9a-z]{32}-.+"),
)


def check_data_file(model: Path, location: str, *, follow_links: bool) -> None:
    """It is looked for beside the model as that was named, since a build's sandbox consists of links."""
    relative = PurePosixPath(location)
    if relative.is_absolute() or ".." in relative.parts:
        raise ModelError(f"its data file {location!r} is outside the model's folder. Save it beside the model.")
    path = model.parent / relative
    if not (follow_links or _belongs_to(model, relative)):
        raise ModelError(
            f"its data file {path} is a link to {os.path.realpath(path)}, outside the model's folder. "
            "If that really is the model's data, copy it beside the model, or give --follow-links."
        )
    if not stat.S_ISREG(path.stat().st_mode):
        raise ModelError(f"its data file {path} is not a regular file. Save the data beside the model.")


def _belongs_to(model: Path, relative: PurePosixPath) -> bool:
    *_, home = folders = [step.parent for step in _steps(model)]
    *_, real = steps = list(_steps(model.parent / relative))
    beside = [folder / relative for folder in folders]
    if real.is_relative_to(home) or real in beside:
        return True
    # A detour could reach a stored file without knowing its hash.
    return all(step in beside or _is_stored(step, home) for step in steps)


def _is_stored(path: Path, home: Path) -> bool:
    return any((found := store.fullmatch(str(path))) and home.is_relative_to(found[1]) for store in _STORES)


def _steps(path: Path) -> Iterator[Path]:
    """Each link on the way to a file, and then the file. Their folders have no links."""
    for _ in range(_MOST_LINKS + 1):
        yield (path := Path(os.path.realpath(path.parent), path.name))
        if not path.is_symlink():
            return
        path = path.parent / path.readlink()
