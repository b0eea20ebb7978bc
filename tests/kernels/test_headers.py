"""A model may need any mix of the runtime's headers, and they all share one namespace."""

from sofiegen.runtime import include_dir
from support.programs import cxx


def test_the_cpu_s_headers_compile_together(tmp_path):
    folders = [include_dir() / "sofie" / name for name in ("cpu", "simd", "scalar", "forest")]
    headers = [include_dir() / "sofie/cpu.hxx", *(path for each in folders for path in sorted(each.rglob("*.hxx")))]
    assert len(headers) > 40
    (tmp_path / "all.cxx").write_text("".join(f'#include "{header}"\n' for header in headers))
    cxx("-fsyntax-only", tmp_path / "all.cxx")
