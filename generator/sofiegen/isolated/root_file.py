"""The vectors of numbers in a ROOT file."""

import io
import re
from typing import Any

import numpy as np
import uproot
from numpy.typing import NDArray

from sofiegen.isolated.allowance import allow, check_unpacked

# For any other class, uproot would run Python that it makes from the file's description of that class.
_NUMBERS = re.compile(r"vector<((unsigned |signed )?(char|short|int|long|long long)|float|double|bool|U?Long64_t)>")


def parse(content: bytes) -> dict[str, NDArray[Any]]:
    """By path."""
    vectors = {}
    with uproot.open(io.BytesIO(content), use_threads=False) as file:
        classes = file.classnames(cycle=False)
        sizes = {path: file.key(path).fObjlen for path, name in classes.items() if _NUMBERS.fullmatch(name)}
        check_unpacked(sum(sizes.values()))
        for path, size in sizes.items():
            allow(size)
            vectors[path] = np.asarray(file[path])
    return vectors
