import os
import stat
from pathlib import Path

import pytest

from yahtzee_env.support.storage import write_atomically

on_posix = pytest.mark.skipif(os.name == "nt", reason="needs links, modes and named pipes")


@on_posix
def test_a_link_stays_a_link_and_the_file_behind_it_is_written():
    Path("elsewhere").mkdir()
    Path("link").symlink_to("elsewhere/file")
    for text in ("made", "replaced"):
        write_atomically(Path("link"), text)
        assert (Path("link").is_symlink(), Path("elsewhere/file").read_text()) == (True, text)


@on_posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(mode):
    write_atomically(file := Path("file"), "old")
    file.chmod(mode)
    write_atomically(file, "new")
    assert (stat.S_IMODE(file.stat().st_mode), file.read_text()) == (mode, "new")


@on_posix
@pytest.mark.parametrize("make", [os.mkdir, getattr(os, "mkfifo", None), Path.symlink_to])
def test_a_folder_a_pipe_or_a_loop_of_links_is_never_replaced(make):
    thing = Path("thing")
    make(thing, *[thing] * (make is Path.symlink_to))
    Path("link").symlink_to(thing)
    before = thing.lstat().st_mode
    with pytest.raises(OSError, match="'link'"):
        write_atomically(Path("link"), "text")
    assert (thing.lstat().st_mode, len(list(Path().iterdir()))) == (before, 2)
