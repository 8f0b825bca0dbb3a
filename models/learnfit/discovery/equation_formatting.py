"""Formatting of equations in conventional notation, as text and as LaTeX."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from learnfit.language.syntax import parse_expression

_GREEK_LETTERS = {
    "alpha",
    "beta",
    "gamma",
    "delta",
    "epsilon",
    "eta",
    "kappa",
    "lambda",
    "omega",
    "phi",
    "rho",
    "tau",
}
_LATEX_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Lt: "<",
    ast.LtE: r"\le",
    ast.Gt: ">",
    ast.GtE: r"\ge",
    ast.Eq: "=",
    ast.NotEq: r"\ne",
}


def _split_factors(tree: ast.expr) -> list[ast.expr]:
    """Return the factors of the product `tree`, omitting those that are the constant 1."""
    match tree:
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _split_factors(left) + _split_factors(right)
        case ast.Constant(value=1):
            return []
    return [tree]


def _build_product(factors: Sequence[ast.expr]) -> ast.expr:
    if not factors:
        return ast.Constant(1)
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), factors)


def _has_low_precedence(tree: ast.expr) -> bool:
    """Return whether `tree` needs parentheses as an operand of a product or a subtraction."""
    if isinstance(tree, ast.BinOp):
        return isinstance(tree.op, ast.Add | ast.Sub)
    return isinstance(tree, ast.IfExp | ast.Compare | ast.BoolOp | ast.UnaryOp)


def format_expression(tree: ast.expr) -> str:
    return ast.unparse(tree).replace(" ** ", "**")


def format_weighted_sum(summands: Iterable[tuple[str | float, ast.expr]]) -> str:
    """Format the sum of coefficient × expression over `summands`.

    A coefficient is a number, which is rounded to three significant digits, or text with an optional minus.
    """
    text = ""
    for coefficient, tree in summands:
        coefficient_text = coefficient if isinstance(coefficient, str) else f"{coefficient:.3g}"
        magnitude = parse_expression(coefficient_text.removeprefix("-"))
        product = _build_product([*_split_factors(magnitude), *_split_factors(tree)])
        product_text = format_expression(product)
        if _has_low_precedence(product):
            product_text = f"({product_text})"
        is_negative = coefficient_text.startswith("-")
        if text:
            text += " - " if is_negative else " + "
        elif is_negative:
            text = "-"
        text += product_text
    return text or "0"


def build_factored_sum(weights: Iterable[float], trees: Sequence[ast.expr]) -> ast.expr:
    """Return the sum of `trees` weighted by `weights`, with their common factors extracted.

    Summands with a positive weight come first, and those with a weight of 0 are omitted.
    """
    summands = [
        (float(weight), [format_expression(factor) for factor in _split_factors(tree)])
        for weight, tree in zip(weights, trees, strict=True)
        if weight
    ]
    summands.sort(key=lambda summand: summand[0] < 0)
    factor_lists = [factors for _, factors in summands]
    common_factors = []
    for factor in factor_lists[0].copy():
        if all(factor in factors for factors in factor_lists):
            common_factors.append(parse_expression(factor))
            for factors in factor_lists:
                factors.remove(factor)
    remainder = format_weighted_sum(
        (repr(weight).removesuffix(".0"), _build_product([parse_expression(factor) for factor in factors]))
        for weight, factors in summands
    )
    return _build_product([*common_factors, *_split_factors(parse_expression(remainder))])


def substitute_names(tree: ast.expr, replacements: Mapping[str, str]) -> ast.expr:
    """Return a copy of `tree` in which each name in `replacements` is replaced by its expression."""

    class NameReplacer(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return parse_expression(replacements.get(node.id, node.id))

    # `parse_expression` caches its trees and the transformer works in place, so it is given a new tree.
    substituted: ast.expr = NameReplacer().visit(ast.parse(ast.unparse(tree), mode="eval").body)
    return substituted


def format_latex(tree: ast.expr) -> str:
    """Format `tree` as LaTeX. A construct without a mathematical notation is set as typewriter text."""
    match tree:
        case ast.Constant(value=int() | float() as value):
            return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", f"{value:g}")
        case ast.Name(id=name):
            return _format_latex_name(name)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            left_text = format_latex(left) if isinstance(left, ast.UnaryOp) else _format_latex_operand(left)
            separator = r" \cdot " if isinstance(right, ast.Constant) else r" \, "
            return left_text + separator + _format_latex_operand(right)
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return rf"\frac{{{format_latex(left)}}}{{{format_latex(right)}}}"
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            base = format_latex(left) if isinstance(left, ast.Name) else rf"\left({format_latex(left)}\right)"
            return f"{{{base}}}^{{{format_latex(right)}}}"
        case ast.BinOp(left=left, op=operator, right=right):
            return f"{format_latex(left)} {_LATEX_OPERATORS[type(operator)]} {_format_latex_operand(right)}"
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return f"-{_format_latex_operand(operand)}"
        case ast.Compare(left=left, ops=[operator], comparators=[right]):
            return f"[{format_latex(left)} {_LATEX_OPERATORS[type(operator)]} {format_latex(right)}]"
        case ast.Call(func=ast.Name(id="abs"), args=[argument]):
            return rf"\left|{format_latex(argument)}\right|"
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            argument_text = ", ".join(map(format_latex, arguments))
            return rf"\operatorname{{{_escape_underscores(name)}}}\left({argument_text}\right)"
    return rf"\texttt{{{_escape_underscores(format_expression(tree))}}}"


def _format_latex_operand(tree: ast.expr) -> str:
    # A comparison is already enclosed in Iverson brackets.
    if _has_low_precedence(tree) and not isinstance(tree, ast.Compare):
        return rf"\left({format_latex(tree)}\right)"
    return format_latex(tree)


def _format_latex_name(name: str) -> str:
    stem, _, subscript = name.partition("_")
    if stem in _GREEK_LETTERS:
        return rf"\{stem}_{{\mathrm{{{_escape_underscores(subscript)}}}}}" if subscript else rf"\{stem}"
    if len(name) == 1 and name != "_":
        return name
    return rf"\mathrm{{{_escape_underscores(name)}}}"


def _escape_underscores(text: str) -> str:
    return text.replace("_", r"\_")
