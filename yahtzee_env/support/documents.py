"""Reading the files that people write and save: YAML and JSON, in whatever form they come."""

import codecs
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from yahtzee_env.support.errors import InputError, check_type, quoted

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 20_000  # counted with aliases written out

Keys = tuple[str | int, ...]
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_NUMBER = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")


@dataclass
class Document:
    """What a file holds, and where each part of it came from."""

    source: str
    content: Any = None
    origins: dict[Keys, str] = field(default_factory=dict)

    def where(self, keys: Keys) -> str:
        while keys and keys not in self.origins:
            keys = keys[:-1]
        return self.origins.get(keys, self.source)


def user_path(path: str | Path, name: str = "A path") -> Path:
    check_type(name, path, str | os.PathLike, "text or a Path")
    try:
        return Path(path).expanduser()
    except RuntimeError:  # a name such as ~draft, where there is no user "draft"
        return Path(path)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a mark, or failing those Windows-1252."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.")
    with path.open("rb") as file:
        raw = file.read(limit + 1)
    if len(raw) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise InputError(f"{path} is larger than the limit of {size}.")
    encodings = [name for mark, name in _MARKS.items() if raw.startswith(mark)][:1]
    if not encodings and b"\0" in raw[:2]:
        encodings = ["utf-16-be" if raw[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))
    raise InputError(f"{path} is not a text file. Save it as UTF-8.")


def read_number(text: str) -> int | float | str:
    """`3e-4`, `1e6` or `1_000_000` as a number, and other text as it is."""
    if len(text) > 100 or not _NUMBER.fullmatch(text):
        return text
    return float(text) if re.search("[.eE]", text) else int(text)


def _joined(text: str) -> str:
    """JSON escapes an emoji as two halves, which PyYAML leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


class _YamlReader:
    """Builds values from PyYAML's nodes: its own constructor lets a key be given twice, reads
    `1e6` as text and `010` as eight, and follows aliases without end."""

    def __init__(self, source: str, with_lines: bool) -> None:
        self.document = Document(source)
        self._with_lines = with_lines
        self._values = 0

    def read(self, text: str) -> Document:
        try:
            depth = 0
            for event in yaml.parse(text, yaml.SafeLoader):  # `compose` would recurse too deep
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                self._check_limits(event.start_mark, depth)
            self._values = 0
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise InputError(f"{self._at(error.problem_mark)}: not valid YAML: {cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(
                f"{self.document.source}, line {line}: a control character, which YAML forbids."
            ) from None
        except InputError:
            raise
        except (ValueError, OverflowError):
            raise InputError(f"{self.document.source}: an escape names no character.") from None
        self.document.content = None if root is None else self._build(root, ())
        return self.document

    def _at(self, mark: Any) -> str:
        source = self.document.source
        return f"{source}, line {mark.line + 1}" if self._with_lines and mark else source

    def _check_limits(self, mark: Any, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{self._at(mark)}: nested deeper than the limit of {MAX_DEPTH}.")
        if self._values > MAX_VALUES:
            raise InputError(
                f"{self._at(mark)}: more than the limit of {MAX_VALUES:,} values, aliases included."
            )

    def _build(self, node: yaml.Node, keys: Keys, depth: int = 0) -> Any:
        self._check_limits(node.start_mark, depth)
        if not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", node.tag):
            raise InputError(f"{self._at(node.start_mark)}: tags such as {node.tag} are not read.")
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, (*keys, i), depth + 1) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._build_mapping(node, keys, depth + 1)
        assert isinstance(node, yaml.ScalarNode)
        if node.style:
            return _joined(node.value)
        text = node.value.strip()
        return _WORDS[text.lower()] if text.lower() in _WORDS else read_number(text)

    def _build_mapping(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            where = self._at(key_node.start_mark)
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{where}: a key must be a plain name.")
            key = _joined(key_node.value).strip()
            if key == "<<" and not key_node.style:
                shared = self._build(value_node, keys, depth)
                for mapping in reversed(shared if isinstance(shared, list) else [shared]):
                    if not isinstance(mapping, dict):
                        raise InputError(f"{where}: << must be followed by keys and values.")
                    merged |= mapping
            elif key in own:
                raise InputError(f"{where}: the key {quoted(key)} is given twice. Keep one.")
            else:
                self.document.origins[(*keys, key)] = where
                own[key] = self._build(value_node, (*keys, key), depth)
        return merged | own


def parse_yaml(text: str, source: str, with_lines: bool = True) -> Document:
    # Pasted text brings no-break spaces, and a tab after a key or value is harmless.
    text = re.sub(r"(?m)(?<=\S)[ \t]*\t[ \t]*|^[ \t]+$", " ", text.replace("\xa0", " "))
    return _YamlReader(source, with_lines).read(text)


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), str(path))


def read_json(path: Path) -> Document:
    text = read_text(path)
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). "
            "The file may have been cut short or edited."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply, or holds too long a number.") from None
    # JSON is nearly YAML, whose reader knows lines, limits and repeated keys.
    as_yaml = re.sub(r"[^\n -~]", lambda m: " " if m[0] == "\t" else ascii(m[0])[1:-1], text)
    as_yaml = re.sub(r'"(\s+):', r'":\1', as_yaml)
    return Document(str(path), content, parse_yaml(as_yaml, str(path)).origins)
