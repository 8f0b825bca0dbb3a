"""The route that parses YAML for the dashboard's editors. Invalid YAML is reported in a 200 response."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import yaml
from fastapi import APIRouter, Body
from pydantic_core import PydanticSerializationError, to_json

from learnfit_api.strict_parsing import StrictYamlLoader
from learnfit_schemas.problems import Document, Problem

router = APIRouter(tags=["forms"])

MAX_YAML_LENGTH = 100_000
MAX_YAML_DEPTH = 30


class YamlParseResult(Document):
    """Either the error in a YAML text, or its value and line numbers."""

    problem: Problem | None = None
    """Its `line` is relative to the whole text."""
    value: Any = None
    lines: dict[str, int] = {}
    """For each dotted path in `value`, the line on which its content starts."""


@router.post("/v1/yaml")
def parse_yaml(
    text: Annotated[str, Body(embed=True, max_length=MAX_YAML_LENGTH, examples=["name: mine"])],
) -> YamlParseResult:
    """Convert YAML to JSON, with the line of each field, so that an editor can mark the line of an error."""
    try:
        _reject_unsafe_yaml(text)
        value = json.loads(to_json(yaml.load(text, StrictYamlLoader), inf_nan_mode="strings"))
        root_node = yaml.compose(text, StrictYamlLoader)
        return YamlParseResult(value=value, lines=dict(_iter_line_numbers(root_node, "")))
    except yaml.MarkedYAMLError as error:
        # PyYAML detects a missing colon on a later line. The context mark is at the key.
        mark = error.context_mark if "expected ':'" in str(error.problem) else error.problem_mark
        return _build_failure(f"{error.problem}.", line=mark.line + 1 if mark else None)
    except (ValueError, TypeError, PydanticSerializationError, yaml.YAMLError) as error:
        return _build_failure(" ".join(str(error).split()), line=None)


def _build_failure(reason: str, line: int | None) -> YamlParseResult:
    return YamlParseResult(problem=Problem.from_status(422, f"This YAML cannot be read: {reason}", line=line))


def _reject_unsafe_yaml(text: str) -> None:
    """Reject aliases, tags and deep nesting. No spec needs them, and aliases can expand to gigabytes."""
    depth = 0
    for event in yaml.parse(text, StrictYamlLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None) or depth > MAX_YAML_DEPTH:
            reason = f"use no *alias, no !tag, and at most {MAX_YAML_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=reason, problem_mark=event.start_mark)  # type: ignore[arg-type]


def _iter_line_numbers(node: yaml.Node | None, path: str) -> Iterator[tuple[str, int]]:
    """Yield (dotted path, 1-based line number) for `node`, which is at `path`, and for its descendants."""
    if node is None:
        return
    line_number = node.start_mark.line + 1
    if isinstance(node, yaml.ScalarNode):
        # The content of a block scalar starts on the line after its indicator.
        is_block = node.style in ("|", ">")
        yield path, line_number + 1 if is_block else line_number
        return
    yield path, line_number
    if isinstance(node, yaml.MappingNode):
        children = [(key_node.value, child) for key_node, child in node.value]
    else:
        children = list(enumerate(node.value))
    for key, child in children:
        yield from _iter_line_numbers(child, f"{path}.{key}" if path else str(key))
