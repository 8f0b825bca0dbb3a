"""Reading spec files, and finding and replacing the data paths in a spec."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from glob import glob
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from learnfit_api.strict_parsing import StrictYamlLoader, parse_strict_json
from learnfit_schemas.data import DataSpec
from learnfit_schemas.dotted_keys import expand_dotted_keys
from learnfit_schemas.errors import InputError
from learnfit_schemas.jobs import parse_spec


def read_spec(file: Path) -> dict[str, Any]:
    """Return the spec in a JSON or YAML `file`, with data paths that are valid from the working directory."""
    try:
        content = file.read_bytes()
        is_json = file.suffix.lower() == ".json"
        spec = parse_strict_json(content) if is_json else yaml.load(content, StrictYamlLoader)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {file}: {' '.join(str(error).split())}") from None
    return replace_data_paths(spec, lambda path: {"path": _resolve_data_path(path, file.parent)})


def _resolve_data_path(path: str, spec_directory: Path) -> str:
    """Look up `path`, which may be a glob pattern, in `spec_directory` and in the working directory."""
    from_working_directory = Path(path).expanduser()
    from_spec_directory = spec_directory / from_working_directory
    matches = [
        candidate
        for candidate in (from_spec_directory, from_working_directory)
        if candidate.exists() or glob(str(candidate))  # noqa: PTH207
    ]
    if len({match.resolve() for match in matches}) > 1:
        raise InputError(
            f"Path {path!r} matches both {from_spec_directory.resolve()} and "
            f"{from_working_directory.resolve()}. Give an absolute path."
        )
    return str(matches[0] if matches else from_spec_directory)


def find_data_paths(spec: Mapping[str, Any]) -> set[str]:
    """Validate `spec`, and return the `path` of each data object in it."""
    return set(_iter_data_paths(parse_spec(spec)))


def _iter_data_paths(value: Any) -> Iterator[str]:
    if isinstance(value, DataSpec) and value.path is not None:
        yield value.path
    if isinstance(value, BaseModel):
        yield from _iter_data_paths(vars(value))
    elif isinstance(value, dict):
        yield from _iter_data_paths(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_data_paths(item)


def replace_data_paths(
    spec: Mapping[str, Any], get_replacement: Callable[[str], dict[str, str]]
) -> dict[str, Any]:
    """Validate `spec`, and return a copy with the fields `get_replacement(path)` in place of each data path.

    `get_replacement` is called once for each distinct path.
    """
    data_paths = find_data_paths(spec)
    get_replacement = cache(get_replacement)

    def replace_recursively(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [replace_recursively(item) for item in value]
        if not isinstance(value, Mapping):
            return value
        fields = {name: replace_recursively(item) for name, item in value.items()}
        # The key alone does not identify a data path: a model may have a column named "path".
        if isinstance(fields.get("path"), str) and fields["path"] in data_paths:
            fields |= get_replacement(fields.pop("path"))
        return fields

    return dict(replace_recursively(expand_dotted_keys(spec)))
