import os
import time

import pytest

from yahtzee_env.support import cache
from yahtzee_env.support.cache import read_cached, write_cached

OLD, NEW, RULES = "0" * 16, "1" * 16, "2" * 16


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path))

    def put(name, days=0, size=100):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cache._digest(path, bytes(size)) + bytes(size))
        os.utime(path, (time.time() - days * 86_400,) * 2)
        return path

    return put


def write(folder, size=100):
    write_cached(path := folder / f"tables/solver-{RULES}-{NEW}.bin", bytes(size))
    return path


@pytest.mark.parametrize(
    ("name", "kept", "gone"),
    [
        (f"tables/target-300-{RULES}-{NEW}.bin", 29, 31),
        (f"kernels/{OLD}/_step-{RULES}.bin", 29, 31),
        (f"tables/solver-{RULES}-{OLD}.bin", 0.9, 1.1),
        (f"tables/.{OLD}{NEW}.partial", 0.9, 1.1),
    ],
)
def test_a_file_is_pruned_once_it_has_been_unused_for_long_enough(put, tmp_path, name, kept, gone):
    path = put(name, kept)
    write(tmp_path)
    assert path.exists()
    put(name, gone)
    assert write(tmp_path).exists()
    assert not path.exists()
    assert not list(tmp_path.glob("kernels/*"))


@pytest.mark.parametrize(
    ("line", "module"),
    [
        ("from yahtzee_env.game import engine", "game/scoring.py"),
        ("import yahtzee_env.planning.lattice", "planning/lattice.py"),
        ("def later():\n    from yahtzee_env import Model", "planning/lattice.py"),
    ],
)
def test_a_fingerprint_covers_what_a_file_imports_in_any_way(line, module, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(line)
    read, real = [], cache._digest_and_imports
    monkeypatch.setattr(cache, "_digest_and_imports", lambda file: read.append(file) or real(file))
    cache.fingerprint(str(tmp_path / "mine.py"))
    assert [file for file in read if file.match(module)]
    assert not [file for file in read if file.match("yahtzee_env/wrappers.py")]


def test_reading_a_file_counts_as_using_it(put, tmp_path):
    path = put(f"kernels/{OLD}/_step-{RULES}.bin", 40)
    assert read_cached(path)
    write(tmp_path)
    assert path.exists()


def test_a_full_cache_loses_the_least_recently_used(put, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 400)
    paths = [put(f"tables/t{days}-{RULES}-{NEW}.bin", days) for days in (3, 1, 2)]
    write(tmp_path)
    assert [path.exists() for path in paths] == [False, True, True]
    assert write(tmp_path, 1000).exists()


def test_the_users_own_files_are_never_pruned(put, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    names = ["notes.bin", "tables/chairs.bin", "tables/a.partial", f"kernels/mine/a-{OLD}.bin"]
    paths = [put(name, 400) for name in [*names, f"tables/features-{OLD}.bin"]]
    write(tmp_path)
    assert all(path.exists() for path in paths)
