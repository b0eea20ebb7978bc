"""A third party's parser cannot hang the generator, crash it or take its memory."""

import io
import random
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from sofiegen import ModelError, readers
from sofiegen.readers.archives import unzipped
from sofiegen.readers.initializers.files import read_models
from sofiegen.readers.keras.hdf5 import Hdf5
from support.keras_files import SAVED, unpacked
from support.sofie import DATA
from support.tools import run

_WITH_PEAK_MEMORY = """
import resource, sys
from sofiegen.cli import main
main(["generate", sys.argv[1], "-o", sys.argv[1] + ".out"])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000)
"""


def hdf5(fill):
    with h5py.File(content := io.BytesIO(), "w") as file:
        fill(file)
    return bytearray(content.getvalue())


def with_a_string():
    return hdf5(lambda file: file.attrs.create("model_config", "eleven long"))


def with_an_endless_heap():
    """The free space after the string is given a length of 0, so a walk over the heap stays where it is."""
    content = with_a_string()
    free = content.index(b"eleven long") + 16
    content[free : free + 16] = bytes(16)
    return bytes(content)


def test_a_string_of_a_gigabyte(tmp_path):
    content = with_a_string()
    start = content.index(np.uint32(11).tobytes() + np.uint64(content.index(b"GCOL")).tobytes())
    content[start : start + 4] = np.uint32(2**30).tobytes()
    (tmp_path / "net.h5").write_bytes(content)
    *lines, megabytes = sorted(run(sys.executable, "-c", _WITH_PEAK_MEMORY, tmp_path / "net.h5").splitlines())[::-1]
    assert len(lines) == 1 and "damaged" in lines[0]
    assert int(megabytes) < 300


@pytest.mark.ci
def test_a_file_that_never_ends_holds_up_no_other_thread():
    with ThreadPoolExecutor(3) as threads:
        endless = threads.submit(Hdf5, with_an_endless_heap())
        assert all(each.weights for each in threads.map(readers.read, [SAVED / "2.22/sequential.h5.gz"] * 3))
        with pytest.raises(ModelError, match=r"damaged \(reading it does not end"):
            endless.result(120)


def test_weights_that_were_never_written_are_not_zeros():
    def fill(file):
        file.create_dataset("plain", (2**14, 2**12), "f")
        file.create_dataset("partly", (4,), "f", chunks=(2,))[:2] = 1
        file.create_dataset("packed", data=np.ones(1000, "f"), chunks=(300,), compression="gzip")

    file = Hdf5(bytes(hdf5(fill)))
    assert file.array("packed").tolist() == [1] * 1000
    for name in ("plain", "partly"):
        with pytest.raises(ModelError, match="has no values in the file"):
            file.array(name)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_compression_that_cannot_be_stopped_at_a_size(method):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        archive.writestr("member", bytes(100))
    with pytest.raises(ModelError, match="another method than deflate"):
        unzipped(content.getvalue(), 1000)


@pytest.mark.all
@pytest.mark.parametrize(
    ("read", "content"),
    [(Hdf5, unpacked("2.22/perceptron.h5")), (read_models, (DATA / "6.38.root").read_bytes())],
    ids=["hdf5", "root"],
)
def test_seeded_damage_is_read_or_refused(read, content):
    refusals = []
    for chance in map(random.Random, range(25)):
        changed = bytearray(content)
        for _ in range(20):
            changed[chance.randrange(8, len(content))] = chance.choice([0, 0x50, 0xFF])
        try:
            read(bytes(changed))
        except ModelError as error:
            refusals.append(str(error))
    assert refusals
    assert not [each for each in refusals if "\n" in each or "installation" in each]
