"""Unpacks the members of a zip archive, in no more memory than they declare."""

import io
import zipfile
import zlib
from collections.abc import Callable

from sofiegen.errors import ModelError
from sofiegen.limits import in_gib


def unzipped(content: bytes, limit: int, is_wanted: Callable[[str], bool] = lambda _: True) -> dict[str, bytes]:
    """`limit` is for the wanted members together."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if is_wanted(member.filename)]
            if sum(member.file_size for member in members) > limit:
                raise ModelError(f"it unpacks to more than {in_gib(limit)}, which is the limit. Use a smaller model.")
            # Asking for a size stops a member that unpacks to more than it declares, but only with these methods.
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise ModelError("the archive is compressed by another method than deflate. Pack it again with zip.")
            return {member.filename: archive.open(member).read(member.file_size) for member in members}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError):
        raise ModelError("the archive is cut short or damaged. Save or copy the model again.") from None
