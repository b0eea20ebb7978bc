"""Models from different releases meet in one program, and the linker keeps one loader of each name."""

import hashlib
import re

from sofiegen.runtime import include_dir


def text_of(name, seen):
    """Without comments and spaces, and with the headers of its folder that it includes."""
    if name in seen:
        return ""
    seen.add(name)
    text = (include_dir() / name).read_text()
    included = [text_of(each, seen) for each in re.findall(r'#include "(sofie/weights/.+)"', text)]
    return re.sub(r"//.*|\s", "", text) + "".join(included)


def test_the_loaders_name_changes_with_its_code():
    text = text_of("sofie/weights/open.cxx", set())
    name = re.search(r"loader_[0-9a-f]{8}", text)[0]
    wanted = "loader_" + hashlib.sha256(text.replace(name, "").encode()).hexdigest()[:8]
    assert name == wanted, f"Rename the namespace in weights/contents.hxx to {wanted}."
