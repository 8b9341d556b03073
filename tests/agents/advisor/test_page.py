import re
import shlex

import pytest

from helpers import ROOT, yahtzee
from yahtzee_agents import advise

PAGE = (ROOT / "docs/advice.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "shown"), re.findall(r"(?ms)^```console\n\$ yahtzee (.*?)\n(.*?)^```", PAGE)
)
def test_the_page_shows_what_the_command_prints(command, shown):
    if "--game" in command:
        yahtzee("play", "Ann", "Ben", "--rules", "tiny", "--seed", 1, typed="quit\n")
    assert yahtzee(*shlex.split(command)).out == shown


def test_the_page_lists_every_key():
    advice = advise("133", rules="tiny", against="empty")
    keys = [*advice, *advice["options"][0], *advice["aims"][0], *advice["rivals"][0]]
    assert [key for key in keys if f"`{key}`" not in PAGE] == []
