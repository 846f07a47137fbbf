"""Atomic writes, and reads of structured files that fail with the file's name and the cause."""

import gzip
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from vln_common.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """Immutable values in which a misspelt key or a NaN is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Versioned(Settings):
    """The top level of one of our own files. A subclass whose format has changed raises the default."""

    format_version: int = 1

    @field_validator("format_version")
    @classmethod
    def _known(cls, version: int) -> int:
        newest: int = cls.model_fields["format_version"].default
        if not 1 <= version <= newest:
            raise ValueError(f"this release reads up to version {newest}, not {version}; upgrade scan2nav")
        return newest


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_data(path: Path, data: Any) -> None:
    """Write YAML, JSON or gzipped JSON, by the path's ending."""
    if isinstance(data, BaseModel):
        data = data.model_dump(mode="json")
    if path.suffix == ".yaml":
        content = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True).encode()
    elif path.suffix == ".gz":
        content = gzip.compress(json.dumps(data).encode(), mtime=0)
    else:
        content = json.dumps(data, indent=1).encode()
    write_bytes(path, content)


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys without a word, which would drop a user's edit."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1} gives {key.value} twice")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def faults_of(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'top level'}: {e['msg']}" for e in error.errors()[:5])


def read_data(path: Path | zipfile.Path, model: type[Model], is_json: bool = False) -> Model:
    """Read and validate JSON, gzipped JSON or (under any other ending) YAML."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.name.endswith(".gz") else path.read_bytes()
        is_json |= path.name.endswith((".json", ".json.gz"))
        return model.model_validate(json.loads(content) if is_json else yaml.load(content, _Loader))
    except ValidationError as error:
        raise InputError(f"{path}: {faults_of(error)}. Correct the file and run again.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from error
    except (ValueError, EOFError, RecursionError, yaml.YAMLError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be parsed ({error}). Correct the file and run again.") from error
