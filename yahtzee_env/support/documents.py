"""Reading users' YAML and JSON files, with limits on size and the line of each key."""

import json
import logging
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from yahtzee_env.support.errors import InputError, check_type, quoted
from yahtzee_env.support.storage import note_read

MAX_BYTES = 256 * 1024
_MAX_DEPTH = 20
_MAX_VALUES = 20_000  # with aliases expanded

Keys = tuple[str | int, ...]
_TOO_DEEP = f"nested deeper than the limit of {_MAX_DEPTH}"
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_NUMBER = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")

# Beautiful Soup logs a decoding failure even for an empty file.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


@dataclass
class Document:
    """A file's content. `origins` maps each path of keys to its file and line."""

    source: str
    content: Any = None
    origins: dict[Keys, str] = field(default_factory=dict)

    def where(self, keys: Keys) -> str:
        """The file and line of `keys`, or of the nearest key above them that has one."""
        while keys and keys not in self.origins:
            keys = keys[:-1]
        return self.origins.get(keys, self.source)

    def as_dict(self) -> dict[str, Any]:
        """The content. Raises InputError unless it is a mapping."""
        if not isinstance(self.content, dict):
            found = "nothing" if self.content is None else quoted(self.content)
            raise InputError(f"{self.source}: expected keys and values, but found {found}.")
        return self.content


def user_path(path: str | Path, name: str = "A path") -> Path:
    """`path` with `~` expanded. `name` is what an error calls the argument."""
    check_type(name, path, str | os.PathLike, "text or a Path")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's raises for a name such as ~draft


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a Unicode file, or with a warning that of a Windows-1252 one.

    Raises InputError if `path` is not a file, or has more than `limit` bytes.
    """
    from bs4.dammit import UnicodeDammit  # slow to import, and most programs read no user's file

    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.")
    note_read(path)
    with path.open("rb") as file:
        raw = file.read(limit + 1)
    if len(raw) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise InputError(f"{path} is larger than the limit of {size}.")
    # `detect_encoding` gives UTF-8, unless zero bytes show UTF-16 that has no byte-order mark.
    decoded = UnicodeDammit(raw, user_encodings=[json.detect_encoding(raw), "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if text and not encoding.startswith("utf"):
        warnings.warn(
            f"{path} is not Unicode, so it was read as {encoding.capitalize()}. "
            "If any word is wrong, save the file as UTF-8.",
            stacklevel=1,
        )
    # Windows tools can leave a second byte-order mark, a final Ctrl-Z, or \r\r\n for a line end.
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def read_number(text: str) -> int | float | str:
    """`3e-4`, `1e6` or `1_000_000` as a number, and other text as it is."""
    if len(text) > 100 or not _NUMBER.fullmatch(text):
        return text
    return float(text) if re.search("[.eE]", text) else int(text)


def _text_of(node: yaml.Node) -> str:
    """JSON escapes an emoji as a surrogate pair, which PyYAML does not join."""
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


class _Loader(yaml.SafeLoader):
    """Reads scalars as people mean them.

    PyYAML would read `1e6` as text, `010` as eight, a box called `1_2_3` as the number 123, and a
    variant called `2024-01-01` as a date.
    """

    yaml_constructors: ClassVar[dict[Any, Any]] = {}  # so every node goes to a method, by its kind

    def construct_scalar(self, node: Any) -> Any:
        if node.style:  # quoted
            return _text_of(node)
        text = node.value.strip()
        return _CONSTANTS.get(text.lower(), read_number(text))

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        self.flatten_mapping(node)
        return {_text_of(key).strip(): self.construct_object(value) for key, value in node.value}


def _walk(node: yaml.Node, keys: Keys = ()) -> Iterator[tuple[Keys, yaml.Node]]:
    """Each value with its path of keys, and with aliases expanded."""
    yield keys, node
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _walk(item, (*keys, index))
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _walk(value, (*keys, _text_of(key).strip()))


def _check_nodes(root: yaml.Node, at: Callable[[Any], str]) -> dict[Keys, str]:
    """Refuse tags, repeated keys and what is over the limits. Returns where each key stands."""
    origins = {}
    for count, (keys, node) in enumerate(_walk(root)):
        where, names = at(node.start_mark), set()
        if len(keys) > _MAX_DEPTH:
            raise InputError(f"{where}: {_TOO_DEEP}.")
        if count >= _MAX_VALUES:
            raise InputError(
                f"{where}: over the limit of {_MAX_VALUES:,} values, aliases included."
            )
        if not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", node.tag):
            raise InputError(f"{where}: tags such as {node.tag} are not read.")
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            where = at(key.start_mark)
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{where}: a key must be a plain name.")
            if (name := _text_of(key).strip()) in names and name != "<<":
                raise InputError(f"{where}: the key {quoted(name)} is given twice. Keep one.")
            names.add(name)
            origins[(*keys, name)] = where
    return origins


def parse_yaml(text: str, source: str, with_lines: bool = True) -> Document:
    """Parse `text`, which errors call `source`. Raises InputError, with the line if asked."""

    def at(mark: Any) -> str:
        return f"{source}, line {mark.line + 1}" if with_lines and mark else source

    # Pasted text may have no-break spaces, or tabs after a key or value. PyYAML takes neither.
    text = re.sub(r"(?m)(?<=\S)[ \t]*\t[ \t]*|^[ \t]+$", " ", text.replace("\xa0", " "))
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return Document(source)
        origins = _check_nodes(root, at)
        return Document(source, loader.construct_document(root), origins)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{at(error.problem_mark)}: not valid YAML: {cause}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{source}, line {line}: a control character. Is it a text file?"
        ) from None
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}.") from None
    except InputError:
        raise
    except (ValueError, OverflowError):
        raise InputError(f"{source}: an escape names no character.") from None


class SavedAsDict(dict[str, Any]):
    """A base for dicts that have attributes. Copying, pickling and YAML give a plain dict."""

    def __init_subclass__(cls) -> None:
        for dumper in (yaml.representer.SafeRepresenter, yaml.SafeDumper, yaml.Dumper):
            dumper.add_representer(cls, yaml.SafeDumper.represent_dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), str(path))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {quoted(key)} is given twice")
    return dict(pairs)


def read_json(path: Path) -> Document:
    text = read_text(path)
    try:
        return Document(str(path), json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). "
            "The file may have been cut short or edited."
        ) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: {error}.") from None
