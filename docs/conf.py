"""Sphinx's settings. The source folder is the project's, so links work as they do in a clone."""

import re
import shutil
from importlib.metadata import version as version_of

import typer.main
from sphinx.application import Sphinx

from yahtzee_agents.cli import app as commands

project, version = "yahtzee-env", version_of("yahtzee-env")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc, include_patterns = "README", ["README.md", "CONTRIBUTING.md", "docs/*.md"]
html_theme, html_title, html_show_copyright = "furo", project, False
myst_heading_anchors = 3
default_role = "code"  # docstrings mark code as Markdown does
autodoc_member_order, autodoc_typehints, autodoc_inherit_docstrings = "bysource", "none", False
autodoc_preserve_defaults = True  # as written, since a module's repr holds a path
napoleon_use_ivar = True
napoleon_custom_sections = ["Returns"]  # as prose, or the words before a colon would be a type

_PUBLIC = (
    "yahtzee_env",
    "yahtzee_env.solver",
    "yahtzee_env.wrappers",
    "yahtzee_env.jax",
    "yahtzee_agents",
)


def _reference() -> list[str]:
    parts = ["## Commands"]
    group = typer.main.get_group(commands)
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"yahtzee {name}", terminal_width=88)
        parts += [f"### yahtzee {name}", f"```text\n{command.get_help(context)}\n```"]
    for module in _PUBLIC:
        parts += [f"## {module}", f"```{{eval-rst}}\n.. automodule:: {module}\n   :members:\n```"]
    return parts


def _add_generated_parts(app: Sphinx, page: str, source: list[str]) -> None:
    if page == root_doc:
        pages = re.findall(r"(?m)^\|.*?\]\((docs/[\w-]+)\.md\)", source[0])
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "CONTRIBUTING", "```"])
    elif page == "docs/reference":
        source[0] = "\n\n".join([source[0], *_reference()])


def _add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_generated_parts)
    app.connect("build-finished", _add_index)
