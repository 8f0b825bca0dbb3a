"""JSON and YAML parsers that reject duplicate keys. The standard ones silently keep the last value."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

type _NodePair = tuple[yaml.Node, yaml.Node]


def _reject_duplicate_keys(keys: Iterable[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"Field {key!r} is given {count} times in the same object. Keep only one.")


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _reject_duplicate_keys(key for key, _ in pairs)
    return dict(pairs)


def parse_strict_json(content: bytes) -> Any:
    """Parse `content`, and raise ValueError if it is invalid or has a duplicate key."""
    return json.loads(content, object_pairs_hook=_build_object)


class StrictYamlLoader(yaml.SafeLoader):
    """A safe loader that raises ValueError for a duplicate key.

    The mappings of a repeated dotted key are merged, so that several `data.columns: {...}` can be pasted.
    """

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        node.value = _merge_dotted_mappings(node.value)
        _reject_duplicate_node_keys(node)
        return node


def _reject_duplicate_node_keys(node: yaml.MappingNode) -> None:
    _reject_duplicate_keys(str(key_node.value) for key_node, _ in node.value)


def _merge_dotted_mappings(pairs: list[_NodePair]) -> list[_NodePair]:
    """Return `pairs` with one mapping for each dotted key that has several."""
    merged_pairs: list[_NodePair] = []
    mappings: dict[str, yaml.MappingNode] = {}
    for key_node, value_node in pairs:
        key = key_node.value
        if not (isinstance(key, str) and "." in key and isinstance(value_node, yaml.MappingNode)):
            merged_pairs.append((key_node, value_node))
        elif key in mappings:
            mappings[key].value += value_node.value
            _reject_duplicate_node_keys(mappings[key])
        else:
            # A copy, because an alias may share the node.
            mappings[key] = yaml.MappingNode(
                value_node.tag, list(value_node.value), value_node.start_mark, value_node.end_mark
            )
            merged_pairs.append((key_node, mappings[key]))
    return merged_pairs
