import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from any_game import HUGE
from helpers import ROOT, YAHTZEE, python, refusal, yahtzee


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate exprt", "Did you mean 'expert'"),
        ("evaluate folder", "not a run folder"),
        ("evaluate file", "not a run folder"),
        ("evaluate nowhere:make", "No module named 'nowhere'"),
        ("evaluate builtins:str", "no method act"),
        ("evaluate random --games 0", "games must be"),
        ("evaluate random --games 1000000000000", "100,000,000"),
        ("evaluate random --seed -1", "seed must be"),
        ("evaluate random --rules house", "classic, official"),
        ("evaluate random --report file/x", "cannot be written"),
        ("evaluate " + "x" * 5000, "no agent or run folder"),
        ("duel expert", "from 2 to 8"),
        ("duel" + " random" * 9, "from 2 to 8"),
        ("advise 4445", "Expected 5 dice"),
        ("advise 44457", "1 to 6"),
        ("train quik", "Did you mean 'quick'"),
        ("train --set gama=1", "--set: unknown key 'gama'. Did you mean 'gamma'"),
        ("train --set gamma", "key=value"),
        ("train --seed 1 --set seed=2", "twice"),
        ("train --set device=abacus", "device 'abacus' cannot be used"),
        ("train --out file", "is a file"),
        ("train --out file/run", "file/run"),
        ("train --resume folder", "not a run folder"),
        ("train quick --resume folder", "give nothing else"),
        ("sweep missing.yaml", "neither a file nor a shipped sweep"),
        ("play --resume missing.json", "missing.json"),
        ("play --resume folder", "no saved game in"),
        ("play --resume file", "not valid JSON"),
        ("play --save file", "exists already"),
        ("play a b c d e f g h i", "from 1 to 8"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_input_exits_with_2_names_its_cause_and_leaves_nothing(arguments, message, tmp_path):
    Path("folder").mkdir()
    Path("file").write_text("mine")
    assert message in refusal(*arguments.split())
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]
    assert Path("file").read_text() == "mine"


def test_the_command_gives_its_version():
    assert yahtzee("--version") == (0, f"yahtzee-env {version('yahtzee-env')}\n", "")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such file names")
def test_names_stay_text_in_the_terminal(tiny_run):
    name = "[bold]x\x1b[2J"
    Path(name).symlink_to(tiny_run)
    for command in ("evaluate", "duel"):
        out = yahtzee(command, name, "random", "--games", 2).out
        assert "[bold]x\\x1b[2J" in out
        assert "\x1b" not in out
    assert "\x1b" not in refusal("train", "--resume", "\x1b[2J")


@pytest.mark.slow
def test_a_closed_pipe_ends_the_command_quietly():
    with subprocess.Popen([*YAHTZEE, "advise", "12345"], stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 1


PRESS_WHILE_IMPORTING = """
import signal, sys
def press(event, details):
    if event == "import" and details[0] == {module!r}:
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as error:
            raise ImportError("as compiled libraries do") from error
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(press)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "module"),
    [
        (["-m", "yahtzee_agents", "advise", "12345"], "numpy"),
        (["yahtzee", "play"], "gymnasium"),
        (["yahtzee", "duel", "random", "random"], "numba"),
        ([ROOT / "evaluate.py"], "numpy"),
        ([ROOT / "train.py"], "typer"),
        ([ROOT / "train.py"], "torch"),
    ],
)
def test_ctrl_c_while_libraries_load_ends_any_command_quietly(command, module, monkeypatch):
    Path("yahtzee").write_text("from yahtzee_agents.cli import main\nmain()")  # as pip writes it
    Path("sitecustomize.py").write_text(PRESS_WHILE_IMPORTING.format(module=module))
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    done = subprocess.run([sys.executable, *command], input=b"", capture_output=True, timeout=100)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.slow
def test_a_program_that_imports_the_package_keeps_its_own_ctrl_c():
    code = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import yahtzee_agents"
    assert "default_int_handler" in python(f"{code}; print(s.getsignal(s.SIGINT))").stdout


@pytest.mark.slow
@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_help_loads_neither_torch_nor_numba(script):
    code = f"""
import atexit, runpy, sys
atexit.register(lambda: print([name for name in ("torch", "numba") if name in sys.modules]))
sys.argv = ["x", "--help"]
runpy.run_path({str(ROOT / script)!r}, run_name="__main__")"""
    out = python(code).stdout
    assert out.startswith(f"Usage: yahtzee {script[:-3]}")
    assert out.split()[-1] == "[]"


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX resource limits")
def test_what_is_past_the_limits_is_refused_under_a_cap_on_memory_and_time():
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 50}]\n" for n in range(15))
    Path("aliases.yaml").write_text("a0: &a0 1\n" + aliases)
    Path("deep.json").write_text("[" * 200_000)
    Path("grid.yaml").write_text(f"grid: {{gamma: {[1] * 3000}, seed: {[1] * 3000}}}")
    with Path("huge.yaml").open("wb") as file:
        file.truncate(2**31)
    Path("big.json").write_text(json.dumps(HUGE))
    commands = [
        *("train aliases.yaml", "train huge.yaml", "play --resume deep.json", "sweep grid.yaml"),
        *("train --set net_arch=[1e9]", "train --set n_envs=1e9", "train --set batch_size=1e12"),
        *("evaluate --games 10000000000", "duel random random --games 10000000000"),
        *("evaluate --target 100001", "advise 12345 --target 100001", "advise --game deep.json"),
        *("advise --game huge.yaml", "advise 123456 --rules big.json --target 200"),
        *("advise 12345" + " --against empty" * 8, "advise 12345 --against " + "x" * 1001),
    ]
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from yahtzee_agents.cli import main
for command in {commands}:
    try:
        main(command.split())
    except SystemExit as stop:
        print(stop.code)"""
    done = python(code, OPENBLAS_NUM_THREADS=1)
    assert done.stdout.split() == ["2"] * len(commands)
    assert done.stderr.count("memory") == done.stderr.count("too large to solve") == 1
