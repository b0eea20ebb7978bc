"""Models from different releases meet in one program, and the linker keeps one loader of each name."""

import hashlib
import re

from sofiegen.runtime import include_dir
from support.programs import STRICT, cxx
from support.tools import run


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


def test_the_loader_has_one_symbol_no_state_and_nothing_of_the_cxx_library(tmp_path):
    hardened = ["-O2", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"]
    cxx(*STRICT, *hardened, "-c", include_dir() / "sofie/weights/open.cxx", cwd=tmp_path)
    symbols = re.findall(r" (\w) (\S+)$", run("nm", tmp_path / "open.o"), re.MULTILINE)
    assert [kind for kind, _ in symbols if kind not in "trU"] == ["W"]
    assert not [name for kind, name in symbols if kind == "U" and name.startswith(("_Z", "__cxa", "__gxx"))]
