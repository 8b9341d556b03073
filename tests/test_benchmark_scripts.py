import runpy
import sys

import pytest

from helpers import ROOT

FOLDER = ROOT / "benchmarks"
SCRIPTS = sorted(path.name for path in FOLDER.glob("*.py") if path.name != "timing.py")


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.parametrize(("flag", "status"), [("--help", 0), ("--no-such-flag", 2)])
def test_a_script_gives_its_usage_before_its_slow_imports(name, flag, status, monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", [name, flag])
    for library in ("gymnasium", "numpy", "torch", "yahtzee_agents", "yahtzee_env"):
        monkeypatch.setitem(sys.modules, library, None)  # so that importing it raises
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(FOLDER / name), run_name="__main__")
    assert stop.value.code == status
    assert "".join(capsys.readouterr()).startswith("usage:")
