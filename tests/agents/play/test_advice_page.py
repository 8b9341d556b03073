import re
import shlex

import pytest

from helpers import ROOT, table_keys, yahtzee

PAGE = (ROOT / "docs/play.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "shown"), re.findall(r"(?ms)^```console\n\$ yahtzee (.*?)\n(.*?)^```", PAGE)
)
def test_the_page_shows_what_the_command_prints(command, shown):
    assert yahtzee(*shlex.split(command)).out == shown


def test_the_pages_example_returns_exactly_the_keys_in_its_table():
    names = {}
    exec(re.search(r"(?ms)^```python\n(.*?)^```", PAGE)[1], names)
    assert table_keys(PAGE) == {*names["win"], *names["win"]["options"][0]}
