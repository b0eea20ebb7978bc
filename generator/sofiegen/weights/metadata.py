"""The texts that travel with the weights: the model's own, and a few of ours."""

import contextlib
import json
import struct
import zlib
from collections.abc import Mapping

from sofiegen.readers.network import OWN_KEYS, Network
from sofiegen.version import __version__


def metadata_of(network: Network) -> dict[bytes, bytes]:
    # Python's escape for a lone surrogate is also JSON's.
    features = compact_json(network.feature_names).encode(errors="backslashreplace")
    own = [features, __version__.encode(), network.source_sha256.encode()]
    return network.metadata | {key: value for key, value in zip(OWN_KEYS, own, strict=True) if value}


def place(metadata: Mapping[bytes, bytes], room: int) -> tuple[dict[str, str], bytes]:
    """Entries for the header, within `room` bytes, and the content of a tensor for what a header cannot hold."""
    in_header: dict[str, str] = {}
    others = dict(metadata)
    for key, value in sorted(metadata.items(), key=lambda entry: (len(entry[1]), entry[0])):
        if key in OWN_KEYS or not key.startswith(b"sofie."):
            with contextlib.suppress(UnicodeDecodeError):
                name, text = key.decode(), value.decode()
                # The list of keys has each once more, as JSON within JSON.
                size = len(compact_json([name, compact_json(name), text]).encode())
                if size <= room:
                    room, in_header[name] = room - size, text
                    del others[key]
    in_header = dict(sorted(in_header.items()))
    checksum, in_tensor = 0, [text for entry in sorted(others.items()) for text in entry]
    for each in (*(text.encode() for entry in in_header.items() for text in entry), *in_tensor):
        checksum = zlib.crc32(b"\0", zlib.crc32(each, checksum))
    index = {"sofie.metadata_keys": compact_json(list(in_header)), "sofie.metadata_crc32": str(checksum)}
    return index | in_header, b"".join(part for text in in_tensor for part in (struct.pack("<Q", len(text)), text))


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
