"""Parsing and validation of the candidate terms in a spec. This step needs no data."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from learnfit import catalogue
from learnfit.discovery.base_model import BaseModelTemplate
from learnfit.discovery.equation_formatting import substitute_names
from learnfit.language.expressions import evaluate_expression, find_variables
from learnfit.language.functions import FUNCTIONS
from learnfit.language.syntax import parse_expression
from learnfit_schemas.definitions import Parameter, Rule
from learnfit_schemas.discover import DiscoveryOptions
from learnfit_schemas.errors import InputError, prefix_error_path
from learnfit_schemas.layout import Column

# The value, its target and the trial number, which every rule can read.
RULE_VARIABLES = frozenset({"Q", "r", "t"})
MAX_TERM_DEPTH = 15
MAX_NAME_LENGTH = 60
MAX_EXTRA_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class CandidateTerm:
    """An expression that an equation may include, multiplied by a coefficient."""

    # The term as it appears in the spec.
    text: str
    tree: ast.expr

    @cached_property
    def symbol_count(self) -> int:
        """The number of occurrences of variables, and at least 1. `Q**2` counts as `Q*Q`."""
        return max(_count_symbols(self.tree), 1)


def _count_symbols(tree: ast.AST) -> int:
    match tree:
        case ast.Name(id=name):
            return 0 if name in FUNCTIONS else 1
        case ast.BinOp(left=base, op=ast.Pow(), right=ast.Constant(value=int() | float() as exponent)):
            # A constant exponent counts as 2 to 6 repetitions of the base.
            return _count_symbols(base) * min(max(round(exponent), 2), 6)
    return sum(map(_count_symbols, ast.iter_child_nodes(tree)))


def _compute_depth(tree: ast.AST) -> int:
    return 1 + max(map(_compute_depth, ast.iter_child_nodes(tree)), default=0)


@dataclass(frozen=True, eq=False)
class ParsedTerms:
    """All of a spec's terms, with the free parameters that they contain."""

    terms: list[CandidateTerm]
    parameters: dict[str, Parameter]
    # The columns that the terms read and the task does not declare.
    extra_columns: dict[str, Column]

    def build_rule(self, update: str, coefficients: Mapping[str, Parameter]) -> Rule:
        """Return a rule for the expression `update`.

        Its parameters are `coefficients`, followed by the term parameters that `update` reads.
        """
        variables = find_variables(update)
        parameters = {name: parameter for name, parameter in self.parameters.items() if name in variables}
        return Rule(
            name="discovered",
            update=update,
            parameters=dict(coefficients) | parameters,
            columns={name: column for name, column in self.extra_columns.items() if name in variables},
        )

    @property
    def combined_rule(self) -> Rule:
        """The sum of all terms, which reads every parameter and column that any candidate can read."""
        return self.build_rule(" + ".join(f"({ast.unparse(term.tree)})" for term in self.terms), {})


def parse_terms(options: DiscoveryOptions, template: BaseModelTemplate) -> ParsedTerms:
    """Parse `options.terms`, and validate them and `options.term_parameters` against `template`."""
    if conflicting_names := options.term_parameters.keys() & {*RULE_VARIABLES, *FUNCTIONS}:
        raise InputError(
            f"The name {min(conflicting_names)!r} is reserved in terms. Rename the parameter.",
            "term_parameters",
        )
    # `decay` needs no entry in `term_parameters`.
    parameters = dict(catalogue.load_rule("rw_decay").parameters) | options.term_parameters
    task_columns = template.build_model(catalogue.load_rule("rw")).task.columns
    reserved_names = template.reserved_names - {"Q"}
    counts_trials_from_zero = options.sindy is not None and options.sindy.rows == "paper"

    terms = []
    variables: set[str] = set()
    for index, text in enumerate(options.terms or ()):
        with prefix_error_path(f"terms.{index}"):
            tree = parse_expression(text)
            _validate_term(tree, reserved_names, task_columns)
        variables |= find_variables(tree)
        if counts_trials_from_zero:
            tree = substitute_names(tree, {"t": "t - 1"})
        terms.append(CandidateTerm(text, tree))

    if unused_names := options.term_parameters.keys() - variables:
        raise InputError(
            f"No term uses the parameter {min(unused_names)!r}. Add it to a term, or remove it.",
            "term_parameters",
        )
    extra_column_names = sorted(variables - {*RULE_VARIABLES, *parameters, *task_columns})
    if len(extra_column_names) > MAX_EXTRA_COLUMNS:
        raise InputError(
            f"The terms read {len(extra_column_names)} columns; the limit is {MAX_EXTRA_COLUMNS}.", "terms"
        )
    return ParsedTerms(
        terms,
        {name: parameter for name, parameter in parameters.items() if name in variables},
        # Optional, so that a misspelt name is reported with its term and not as a column missing in the data.
        dict.fromkeys(extra_column_names, Column(optional=True)),
    )


def _validate_term(tree: ast.expr, reserved_names: set[str], task_columns: Mapping[str, Column]) -> None:
    if _compute_depth(tree) > MAX_TERM_DEPTH:
        raise InputError(f"A term may be nested at most {MAX_TERM_DEPTH} levels deep.")
    variables = find_variables(tree)
    for name in sorted(variables):
        if name in reserved_names or name == "nan" or not name.isascii() or len(name) > MAX_NAME_LENGTH:
            raise InputError(f"A term may read Q, r, t, columns and `term_parameters`, but not {name!r}.")
        if name in task_columns and task_columns[name].kind == "label":
            raise InputError(f"Column {name!r} contains labels, and a term can read only numeric columns.")
    # This raises an InputError for an expression that is not a single number.
    evaluate_expression(tree, dict.fromkeys(variables, 1.0))
