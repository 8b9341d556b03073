import codecs
import contextlib
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, python, refusal, yahtzee
from yahtzee_agents.algorithms.recipe import PPORecipe
from yahtzee_agents.training.recipes import load_recipe, parse_settings
from yahtzee_env import Rules
from yahtzee_env.support.documents import parse_yaml, read_json, read_text
from yahtzee_env.support.errors import InputError

CLEAN = "# café\nrules: official\ntotal_timesteps: 1000000\nlearning_rate: 0.0003\n"
PIECES = [*"[]{}:,&*!|>'\"#-=\n \t\\", "a", "1e400", "<<", "null", "seed", "net_arch", "rules"]
yaml_like = st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20)


def recipe_from(content):
    Path("r.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_recipe("r.yaml")


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize(
    "content",
    [
        *(
            CLEAN.encode(e)
            for e in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
        ),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\t\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace("1000000", "1e6").replace("0.0003", "3e-4").replace("official", "Official"),
        CLEAN.replace("1000000", "1_000_000").replace("0.0003", '"3E-4"'),
        CLEAN.replace("1000000", "01000000"),
        CLEAN.replace("official", "{joker: Forced, max_yahtzee_bonuses: null}"),
    ],
)
def test_a_recipe_as_people_save_it_equals_the_clean_one(content):
    expected = PPORecipe(rules=Rules("forced", None), total_timesteps=10**6, learning_rate=3e-4)
    assert recipe_from(content) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("text", ["", "a: 1\n", "boxes: {шанс: {}, 🎲: {}}\n"])
def test_unicode_is_read_exactly_and_without_a_warning(text, encoding):
    Path("f").write_text(text, encoding=encoding)
    assert read_text(Path("f")) == text


@pytest.mark.parametrize(
    ("name", "encoding", "read_as"),
    [("två", "cp1252", "två"), ("шанс", "cp1251", "øàíñ"), ("szczęście", "cp1250", "szczêœcie")],
)
def test_a_file_that_is_not_unicode_is_read_with_a_warning(name, encoding, read_as):
    Path("f").write_text(f"the box {name} pays 5 – always", encoding=encoding)
    with pytest.warns(UserWarning, match="f is not Unicode.*Windows-1252.*as UTF-8"):
        assert read_text(Path("f")) == f"the box {read_as} pays 5 – always"


@pytest.mark.slow
def test_a_command_says_once_that_a_rules_file_was_read_as_windows_1252():
    Path("g.yaml").write_text("# – mine\nboxes:\n  шанс: {}\n", encoding="cp1251")
    status, _, err = yahtzee("rules", "g.yaml", "--yaml")
    assert (status, err.count("Note: g.yaml is not Unicode")) == (0, 1)


@pytest.mark.filterwarnings("ignore:.*is not Unicode")
@pytest.mark.parametrize(
    "content",
    ["a: 1".encode("utf-16")[:-1], b"\x89PNG\r\n\x1a\n\0\0\0\r"],
    ids=["truncated utf-16", "binary"],
)
def test_a_recipe_that_is_not_text_is_refused(content):
    with pytest.raises(InputError, match=r"r\.yaml.*Is it a text file"):
        recipe_from(content)


def test_what_windows_tools_add_to_a_file_is_dropped():
    Path("f").write_bytes(codecs.BOM_UTF8 * 2 + b"a\r\r\nb\r\n\x1a")
    assert read_text(Path("f")) == "a\nb\n"


@pytest.mark.slow
def test_the_decoder_loads_only_for_a_users_file_and_prints_nothing_for_an_empty_one():
    Path("empty").touch()
    code = """
import pathlib, sys
from yahtzee_env.support.documents import read_text
print("bs4" in sys.modules, repr(read_text(pathlib.Path("empty"))))"""
    done = python(code)
    assert (done.stdout, done.stderr) == ("False ''\n", "")


BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\n\nseed: 2", "r.yaml, line 3: the key 'seed' is given twice"),
        (
            "seed: 1\nlerning_rate: 1",
            "line 2: unknown key 'lerning_rate'. Did you mean 'learning_rate'",
        ),
        ("seed: 1\nn_envs: 1,000", "line 2: n_envs"),
        ("n_envs: 2.5", "line 1: n_envs"),
        ("n_envs: true", "should be a number"),
        ("learning_rate: 1e400", "finite"),
        ("seed: [1\nn_envs: 2", "line 2: not valid YAML"),
        ("seed: !!python/object/apply:os.getcwd []", "tags such as"),
        ("", "found nothing"),
        ("- seed", "expected keys and values"),
        ("game: versus", "needs start_from"),
        ("net_arch: [100000]", "less than or equal to 2048"),
        ("n_envs: 100000\nn_steps: 1000", "n_envs × n_steps"),
        pytest.param("#" * 300_000, "larger than the limit", id="large"),
        pytest.param("a: " + "[" * 100_000, "nested deeper", id="deep", marks=pytest.mark.slow),
        ("a: &a [*a]", "nested deeper"),
        (BOMB, "aliases included"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_file_the_line_and_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        recipe_from(content)


ZOO_ENTRY = """\
LunarLander-v3:
  n_envs: 16
  n_timesteps: !!float 1e6
  policy: 'MlpPolicy'
  gae_lambda: 1.98
  learning_rate: lin_3e-4
  policy_kwargs: "dict(net_arch=[64, 64])"
"""


def test_an_rl_zoo_config_gets_one_error_for_each_change_that_it_needs():
    Path("zoo.yaml").write_text(ZOO_ENTRY)
    expected = [
        (1, "move the keys under it to the top level"),
        (3, "Did you mean 'total_timesteps'?"),
        (4, "'policy'. Remove it"),
        (7, "as 'net_arch'"),
        (5, "less than or equal to 1"),
        (6, "'learning_rate_decay'"),
    ]
    for said, (line, cause) in zip(
        refusal("train", "zoo.yaml").splitlines(), expected, strict=True
    ):
        assert said.startswith(f"Error: zoo.yaml, line {line}: ")
        assert cause in said


def test_only_the_first_thirty_faults_are_reported():
    with pytest.raises(InputError) as caught:
        recipe_from("".join(f'"a\\n{number}": 1\n' for number in range(500)))
    *faults, last = str(caught.value).splitlines()
    assert (len(faults), last) == (30, "r.yaml has more faults than these 30.")


def test_anchors_and_merges_work_as_in_any_yaml():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "f").content["b"] == {"x": 1, "y": 3}


def test_a_key_given_twice_in_json_is_refused():
    Path("g.json").write_text(
        '{\n\t"name": "Zoë \\ud83c\\udfb2",\n\t"name": 2\n}', encoding="utf-16"
    )
    with pytest.raises(InputError, match=r"g.json: the key 'name' is given twice"):
        read_json(Path("g.json"))


def test_the_default_recipe_spells_out_the_defaults_and_every_shipped_one_loads():
    assert load_recipe("DEFAULT") == PPORecipe()
    for path in (ROOT / "configs").glob("*.yaml"):
        recipe = load_recipe(path.stem)
        assert recipe_from(recipe.to_yaml()) == recipe


def test_paths_may_hold_spaces_accents_and_a_tilde(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "mi receta é.yaml").write_text("seed: 7")
    assert load_recipe("~/mi receta é.yaml").seed == 7


@pytest.mark.skipif(os.name == "nt", reason="Windows takes any name after ~ for a user")
def test_a_tilde_that_names_no_user_is_part_of_the_files_name():
    Path("~draft.yaml").write_text("seed: 8")
    assert load_recipe("~draft.yaml").seed == 8


def test_set_reads_values_as_a_recipe_does():
    settings = ["total_timesteps=1e6", "net_arch=[8, 8]", " gamma = .5", "start_from=a #1: b"]
    assert list(parse_settings(settings).values()) == [10**6, [8, 8], 0.5, "a #1: b"]
    assert load_recipe("quick", parse_settings(["net_arch=8,9"])).net_arch == [8, 9]


@pytest.mark.slow
@given(st.sampled_from([*PPORecipe.model_fields, "", "x"]), yaml_like)
def test_any_set_option_gives_a_recipe_or_a_clear_error(key, text):
    with contextlib.suppress(InputError):
        recipe = load_recipe("quick", parse_settings([f"{key}={text}"]))
        assert PPORecipe(**json.loads(recipe.model_dump_json())) == recipe


@pytest.mark.slow
@given(yaml_like)
def test_any_text_is_yaml_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert parse_yaml(text, "f").source == "f"
