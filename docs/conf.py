"""Sphinx's settings. The source folder is the project's, so links work as they do in a clone."""

import re
import shutil
from importlib.metadata import version as version_of
from typing import Any

import typer.main
from sphinx.application import Sphinx

from yahtzee_agents.cli import app as commands

project, version = "yahtzee-env", version_of("yahtzee-env")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc, include_patterns = "README", ["*.md", "docs/*.md"]
html_theme, html_title, html_show_copyright = "furo", project, False
myst_heading_anchors = 3
default_role = "code"  # docstrings mark code as Markdown does
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar, napoleon_attr_annotations = True, False
napoleon_custom_sections = ["Returns"]  # as prose, or the words before a colon would be a type

_PUBLIC = (
    "yahtzee_env",
    "yahtzee_env.solver",
    "yahtzee_env.wrappers",
    "yahtzee_env.jax",
    "yahtzee_agents",
)


_ENVIRONMENTS = {
    "Yahtzee-v0": "yahtzee_env.env.single.YahtzeeEnv",
    "Yahtzee-v0 in a batch": "yahtzee_env.vector.YahtzeeVectorEnv",
    "YahtzeeTarget-v0": "yahtzee_env.target.TargetEnv",
    "YahtzeeVersus-v0": "yahtzee_agents.versus.VersusEnv",
    "YahtzeeSelfPlay-v0": "yahtzee_env.self_play.SelfPlayVectorEnv",
    "YahtzeeText-v0": "yahtzee_env.text_env.TextEnv",
    "yahtzee/table-v0": "yahtzee_env.table.TableEnv",
}
# Members that a class inherits from these are left to the other library's own reference.
_FOREIGN = (
    "tuple, ValueError, Exception, BaseException, Protocol, Env, VectorEnv, AECEnv, Wrapper, "
    "VectorWrapper, ObservationWrapper, BaseWrapper, MaskablePPO, OnPolicyAlgorithm, "
    "BaseAlgorithm, BaseCallback"
)


def _documented(directive: str, name: str) -> str:
    options = f"   :members:\n   :inherited-members: {_FOREIGN}"
    return f"```{{eval-rst}}\n.. {directive}:: {name}\n{options}\n```"


def _reference() -> list[str]:
    parts = ["## Commands"]
    group = typer.main.get_group(commands)
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"yahtzee {name}", terminal_width=88)
        parts += [f"### yahtzee {name}", f"```text\n{command.get_help(context)}\n```"]
    parts.append("## Environments")
    for heading, name in _ENVIRONMENTS.items():
        parts += [f"### {heading}", _documented("autoclass", name)]
    for module in _PUBLIC:
        parts += [f"## {module}", _documented("automodule", module)]
    return parts


def _add_generated_parts(app: Sphinx, page: str, source: list[str]) -> None:
    if page == root_doc:
        pages = re.findall(r"(?m)^\|.*?\]\((docs/[\w-]+)\.md\)", source[0])
        pages += ["CONTRIBUTING", "CHANGELOG"]
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "```"])
    elif page == "docs/reference":
        source[0] = "\n\n".join([source[0], *_reference()])


def _plain_signature(*details: Any) -> tuple[str | None, str | None]:
    """A module as a default would show its path on this machine. Private fields are left out."""
    *_, signature, result = details
    if signature:
        signature = re.sub(r"<module '(\w+)'.*?>", r"\1", re.sub(r", _\w+", "", signature))
    return signature, result


def _is_field_alias(app: Sphinx, kind: str, name: str, member: object, *_: object) -> bool | None:
    """The fields of a named tuple are described in its own docstring."""
    return (member.__doc__ or "").startswith("Alias for field number") or None


def _add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_generated_parts)
    app.connect("autodoc-process-signature", _plain_signature)
    app.connect("autodoc-skip-member", _is_field_alias)
    app.connect("build-finished", _add_index)
