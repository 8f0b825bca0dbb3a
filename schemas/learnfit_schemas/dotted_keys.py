"""Expanding a dotted key in a spec, such as `data.reset`, into nested objects."""

from collections.abc import Mapping
from typing import Any

# The spec fields that name a table, and whose options may be written as dotted keys.
TABLE_FIELDS = ("data", "at", "design", "from_fit")


def expand_dotted_keys(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return `spec` with each key such as `data.reset` or `data.columns.pair` moved into its table field.

    The key may be at the top level or inside that field. A dotted key's value is merged into an existing
    mapping key by key, and replaces any other value.
    """
    expanded = dict(spec)
    for field in TABLE_FIELDS:
        options = expanded.get(field)
        if not isinstance(options, Mapping | None):
            continue
        dotted_items = [*_select_dotted_items(options or {}, field), *_select_dotted_items(spec, field)]
        if not dotted_items:
            continue
        dotted_keys = {key for key, _ in dotted_items}
        options = {key: value for key, value in (options or {}).items() if key not in dotted_keys}
        for key, value in dotted_items:
            # Only two dots separate names: a column's name may contain more, as `key_resp.keys` does.
            _, name, *inner_key = key.split(".", 2)
            options[name] = _merge_values(options.get(name), {inner_key[0]: value} if inner_key else value)
        expanded = {key: value for key, value in expanded.items() if key not in dotted_keys}
        expanded[field] = options
    return expanded


def _select_dotted_items(mapping: Mapping[Any, Any], field: str) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in mapping.items() if str(key).startswith(f"{field}.")]


def _merge_values(old_value: Any, new_value: Any) -> Any:
    if isinstance(old_value, Mapping) and isinstance(new_value, Mapping):
        return {**old_value, **new_value}
    return new_value
