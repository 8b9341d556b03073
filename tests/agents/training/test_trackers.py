"""What other trackers get: through `on_progress`, and from TensorBoard's files."""

import socket
import time
from pathlib import Path

import numpy as np
import pytest
from tensorboard.summary.writer import event_file_writer

from helpers import TINY, scalars, stop_at, stopped
from yahtzee_agents import Charts, resume, train


def test_on_progress_gets_each_of_tensorboards_scalars_once_at_its_step():
    got, press_ctrl_c = {}, stop_at(2000)

    def note(progress):
        for tag, value in progress.scalars.items():
            got.setdefault(tag, []).append((progress.steps, np.float32(value)))

    with pytest.raises(KeyboardInterrupt):
        train("tiny", "run", TINY, lambda progress: note(progress) or press_ctrl_c(progress))
    resume("run", note)
    assert got == scalars("run")
    assert {"train/loss", "agents/tiny/regret", "boxes/tiny/ones"} <= got.keys()


def test_a_tracker_that_patches_tensorboards_writer_finds_the_files(monkeypatch):
    """Weights & Biases reads the folders that the class is given, and in them only the files whose
    names have this host and a time after its own start."""
    folders, began = [], int(time.time())

    class Watched(event_file_writer.EventFileWriter):
        def __init__(self, logdir, *args, **kwargs):
            folders.append(logdir)
            super().__init__(logdir, *args, **kwargs)

    monkeypatch.setattr(event_file_writer, "EventFileWriter", Watched)
    train("tiny", "run", TINY)
    Charts("mine", "tiny").log({"loss": 1}, 1)
    assert folders == ["run", "mine"]
    for folder in folders:
        (file,) = Path(folder).glob("events.*")
        made, rest = file.name.removeprefix("events.out.tfevents.").split(".", 1)
        assert int(made) >= began
        assert rest.startswith(socket.gethostname())


def test_a_runs_files_stay_in_order_if_the_clock_is_set_back(monkeypatch):
    stopped("tiny", TINY, "run", steps=2000)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    steps = [step for step, _ in scalars(resume("run"))["train/loss"]]
    assert steps == list(range(512, 4097, 512))
