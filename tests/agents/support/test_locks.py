import errno
import os
from pathlib import Path

import pytest

from yahtzee_agents import Charts
from yahtzee_agents.play.game import lock_game
from yahtzee_agents.support.run_folder import locked
from yahtzee_env import InputError

fcntl = pytest.importorskip("fcntl")


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def _without_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.usefixtures("_without_flock")
@pytest.mark.parametrize(
    ("lock", "path", "file", "left"),
    [(locked, ".", ".lock.held", [".lock"]), (lock_game, "g.json", ".g.json.lock.held", [])],
)
def test_without_flock_a_lock_has_one_holder_and_a_refusal_names_its_file(lock, path, file, left):
    with lock(Path(path)):
        for _ in range(2):
            with pytest.raises(InputError, match=f"delete .*{file}"), lock(Path(path)):
                pass
    with lock(Path(path)):
        assert Path(file).exists()
    assert [one.name for one in Path().iterdir()] == left


@pytest.mark.usefixtures("_without_flock")
def test_without_flock_charts_draw_their_level_lines():
    for name, step in [("a", 10), ("b", 100)]:
        Charts(f"runs/{name}", "tiny").log({"loss": 1}, step)
    assert len(list(Path("runs/~baselines/tiny/greedy").iterdir())) == 2
