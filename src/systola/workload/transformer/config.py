"""A `config.json`, and checked access to its keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from systola.errors import SystolaError
from systola.files import read_text
from systola.workload.sizes import check_size, parse_size, printable, quote
from systola.workload.transformer.families import FAMILIES, Family

MAX_FILE_BYTES = 8 * 2**20
MAX_BLOCKS = 2048


@dataclass(frozen=True, slots=True)
class Config:
    """Keys are asked for by their usual names; a message gives the family's own."""

    name: str
    family: Family
    keys: Mapping[str, object]
    notes: tuple[str, ...] = ()

    def value(self, key: str) -> object:
        for spelling in (self.family.spellings.get(key, key), key):
            if spelling in self.keys:
                return self.keys[spelling]
        return self.family.defaults.get(key)

    def where(self, key: str) -> str:
        return f"{self.name}: {self.family.spellings.get(key, key)}"

    def refusal(self, key: str, fix: str) -> SystolaError:
        return SystolaError(f"{self.where(key)} is {quote(str(self.value(key)))}; give {fix}")

    def size(self, key: str, if_null: int | None = None) -> int:
        value = self.value(key)
        if value is None and if_null is not None:
            return if_null
        if isinstance(value, str):
            return parse_size(value, self.where(key))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return check_size(value, self.where(key))

    def count(self, key: str) -> int:
        """Return a size that may also be 0 or null."""
        return 0 if self.value(key) == 0 else self.size(key, 0)

    def blocks(self, key: str, if_null: int | None = None) -> int:
        if (blocks := self.size(key, if_null)) > MAX_BLOCKS:
            raise self.refusal(key, f"at most {MAX_BLOCKS:,} layers")
        return blocks

    def flag(self, key: str, if_null: bool = False) -> bool:
        value = self.value(key)
        if not isinstance(value, bool | None):
            raise self.refusal(key, "true or false")
        return if_null if value is None else value

    def items(self, key: str) -> list[object]:
        value = self.value(key)
        if not isinstance(value, list | None):
            raise self.refusal(key, "a list")
        return value or []

    def sides(self, key: str) -> tuple[int, int]:
        """Return a height and a width, given as one size or as two."""
        value = self.value(key)
        height, width = value if isinstance(value, list) and len(value) == 2 else (value, value)
        return check_size(height, self.where(key)), check_size(width, self.where(key))


def read_config(path: Path, name: str | None = None) -> Config:
    """Without a `name`, a model is named after its file, or a `config.json` after its folder."""
    text = read_text(path, MAX_FILE_BYTES)
    try:
        keys = json.loads(text)
    except RecursionError:
        raise SystolaError(f"{path}: nested too deeply to be a model's config") from None
    except ValueError as error:
        raise SystolaError(f"{path}: not valid JSON ({error}); give a config.json") from None
    if not isinstance(keys, dict):
        raise SystolaError(f"{path}: not a JSON object; give a model's config.json")
    folder = path.absolute().parent.name if path.stem.lower() == "config" else ""
    return config_of(printable(name or folder or path.stem), keys)


def config_of(name: str, keys: Mapping[str, object]) -> Config:
    if isinstance(text_keys := keys.get("text_config"), dict):
        inherited = {key: keys[key] for key in ("model_type", "tie_word_embeddings") if key in keys}
        note = "Only the language model of text_config is counted, not what reads images or sound."
        return replace(_of_family(name, inherited | text_keys), notes=(note,))
    return _of_family(name, keys)


def _of_family(name: str, keys: Mapping[str, object]) -> Config:
    model_type = keys.get("model_type")
    if family := FAMILIES.get(str(model_type).strip().lower()):
        return Config(name, family, keys)
    why = "no model_type" if model_type is None else f"unknown model_type {quote(str(model_type))}"
    raise SystolaError(f"{name}: {why}; systola reads {', '.join(FAMILIES)}, or an ONNX export")
