"""The cache of `sofiegen.compile` stays within its bounds, and loses nothing that is in use or is not its own."""

import os
import time

import pytest

from sofiegen.jit import cache

HOUR, DAY, GB = 3600, 86400, 10**9


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFIE_CACHE_DIR", str(tmp_path))


def last_used(path, seconds_ago):
    os.utime(path, (time.time() - seconds_ago,) * 2)


def remembered(key, works):
    def work():
        works.append(key)
        return key.encode(), []

    return cache.remembered(key, ".so", work)


def test_what_has_not_been_used_for_a_month_goes(tmp_path):
    works = []
    forgotten, in_use = remembered("forgotten", works), remembered("in use", works)
    unpickled = cache.stored(b"unpickled", ".so")
    (tmp_path / "notes.so").touch()
    (killed := tmp_path / f"{32 * '0'}.part").touch()
    for path in tmp_path.rglob("*"):
        last_used(path, 31 * DAY)

    remembered("in use", works)
    cache.stored(b"unpickled", ".so")
    new = remembered("new", works)
    assert set(tmp_path.glob("*.so")) == {in_use, new, unpickled, tmp_path / "notes.so"}
    assert len(list(tmp_path.glob("*.json"))) == 2 and not killed.exists()
    assert remembered("forgotten", works) == forgotten
    assert works == ["forgotten", "in use", "new", "forgotten"]


@pytest.mark.parametrize(("hours_ago", "kept"), [((4, 2, 5, 3), [1, 3]), ((0.1, 0.2, 0.3, 2), [0, 1, 2])])
def test_beyond_its_size_the_least_recently_used_go_unless_they_may_be_loading(hours_ago, kept):
    paths = [cache.stored(bytes([number]), ".so") for number in range(4)]
    for path, hours in zip(paths, hours_ago, strict=True):
        os.truncate(path, 2 * GB)
        last_used(path, hours * HOUR)
    cache.stored(b"new", ".so")
    assert [number for number, path in enumerate(paths) if path.exists()] == kept
