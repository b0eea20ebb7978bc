"""The loader's CRC-32 against zlib's."""

import ctypes
import zlib

import numpy as np

from support.programs import STRICT, cxx

SOURCE = """
#include <sofie/weights/checksum.hxx>
extern "C" unsigned checksum(const char* bytes, std::size_t size, unsigned before) {
  return sofie_runtime::Checksum().of(bytes, size, before);
}
"""


def test_every_length_around_its_blocks(tmp_path):
    (tmp_path / "crc.cxx").write_text(SOURCE)
    cxx(*STRICT, "-O2", "-shared", "-fPIC", "crc.cxx", "-o", "crc.so", cwd=tmp_path)
    checksum = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint)(
        ("checksum", ctypes.CDLL(tmp_path / "crc.so"))
    )
    content = np.random.default_rng(0).bytes(1_000_003)
    for size in [*range(11_000), len(content)]:
        before = size % 3 * 0x7654_3210
        assert checksum(content, size, before) == zlib.crc32(content[:size], before), size
