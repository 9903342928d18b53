"""Conditions on a table of people, such as "site == 'S20' and age >= 18". They are parsed, never run."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort.roles import plain_name
from restdx.errors import InputError, unknown
from restdx.words import UNITS, listed, variable

LONGEST_CONDITION = 2000
DECODED = {"sex": ("f", "m"), "medication": ("yes", "no"), "first_episode": ("yes", "no")}
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda column, values: column.isin(values),
    ast.NotIn: lambda column, values: ~column.isin(values),
}
SAID: dict[type, str] = {
    ast.Eq: "is",
    ast.In: "is",
    ast.NotEq: "is not",
    ast.NotIn: "is not",
    ast.Lt: "is under",
    ast.LtE: "is at most",
    ast.Gt: "is over",
    ast.GtE: "is at least",
}
MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
UNMET = "does not meet "  # before a condition, as the reason for an exclusion


def reason_in_words(reason: str) -> str:
    """The reason for an exclusion, without code."""
    condition, _, visit = reason.removeprefix(UNMET).partition(" at ")
    if not reason.startswith(UNMET):
        return reason
    return f"did not meet the criterion “{in_words(condition)}”{f' at {visit}' if visit else ''}"


def matches(people: pd.DataFrame, condition: str, headings: Mapping[str, str] | None = None) -> Array:
    """Who meets the condition. Letter case is ignored, and a missing value fails every comparison.

    Returns a boolean for each row.
    """
    if len(condition) > LONGEST_CONDITION:
        raise InputError(f"A condition may have {LONGEST_CONDITION} characters. For a list of IDs use --keep.")
    try:
        return _truth(_parsed(condition, headings or {}), people)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError(
            f"Cannot use the condition {condition!r}. Compare a column with a number or with text in quotes, "
            "and join with and, or, not: site in ['S1', 'S20'] and 18 <= age <= 65."
        ) from None


def _parsed(condition: str, headings: Mapping[str, str]) -> ast.expr:
    """With each column under restdx's name. A heading that has spaces is given in `backticks`."""
    plain = re.sub(r"""('[^']*'|"[^"]*")|`([^`]*)`""", lambda match: match[1] or plain_name(match[2]), condition)
    tree = ast.parse(plain.strip(), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = headings.get(node.id.lower(), node.id)
    return tree


def columns_in(condition: str, headings: Mapping[str, str]) -> list[str]:
    """The columns that a condition names; none if it cannot be read, which `matches` then says."""
    try:
        tree = _parsed(condition[:LONGEST_CONDITION], headings)
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node.id.lower() for node in ast.walk(tree) if isinstance(node, ast.Name)]


def part_about(condition: str, columns: Collection[str], headings: Mapping[str, str]) -> str:
    """Those of a usable condition's parts, joined by `and`, that name only these columns."""
    tree = _parsed(condition, headings)
    parts = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
    texts = [f"({ast.unparse(part)})" if isinstance(part, ast.BoolOp) else ast.unparse(part) for part in parts]
    return " and ".join(text for text in texts if set(columns_in(text, {})) <= set(columns))


def in_words(condition: str) -> str:
    """A condition as a paper would state it: "site is NYU or USM and age is at least 18"."""
    try:
        return _said(_parsed(condition, {}))
    except (SyntaxError, ValueError, KeyError, RecursionError):
        return condition


def _said(node: ast.expr) -> str:
    match node:
        case ast.BoolOp(op=op, values=values):
            parts = [f"({_said(each)})" if isinstance(each, ast.BoolOp) else _said(each) for each in values]
            return (", and " if isinstance(op, ast.And) else ", or ").join(parts)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return f"not ({_said(operand)})"
        case ast.Compare(left=left, ops=ops, comparators=rest):
            steps = zip((left, *rest), ops, rest, strict=False)
            return " and ".join(_compared(first, type(op), second) for first, op, second in steps)
        case ast.Name(id=name):
            return "the number of frames" if name == "frames" else variable(name)
    value = ast.literal_eval(node)
    return listed(value, "or") if isinstance(value, list | tuple | set) else str(value)


def _compared(first: ast.expr, op: type, second: ast.expr) -> str:
    if isinstance(second, ast.Name) and not isinstance(first, ast.Name):
        first, op, second = second, MIRRORED.get(op, op), first
    unit = UNITS.get(first.id, "") if isinstance(first, ast.Name) and isinstance(second, ast.Constant) else ""
    return f"{_said(first)} {SAID[op]} {_said(second)} {unit}".rstrip()


def unmatched_texts(people: pd.DataFrame, condition: str) -> list[str]:
    """The texts in a usable condition that nobody has: a site that was not downloaded, or a slip."""
    held = {str(value).casefold() for _, column in people.items() for value in column.dropna().unique()}
    constants = [node.value for node in ast.walk(_parsed(condition, {})) if isinstance(node, ast.Constant)]
    return [text for text in constants if isinstance(text, str) and text.casefold() not in held]


def _truth(node: ast.expr, people: pd.DataFrame) -> Array:
    match node:
        case ast.BoolOp(op=op, values=values):
            join = np.all if isinstance(op, ast.And) else np.any
            return np.asarray(join([_truth(value, people) for value in values], axis=0))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return ~_truth(operand, people)
        case ast.Compare(left=left, ops=ops, comparators=rest):
            sides = [_operand(side, people) for side in (left, *rest)]
            return np.asarray(np.all([_compare(*each) for each in zip(sides, ops, sides[1:], strict=False)], axis=0))
    raise SyntaxError


def _compare(left: Any, op: ast.cmpop, right: Any) -> Array:
    if isinstance(left, pd.Series) and not isinstance(right, pd.Series):
        left, right = _alike(left, right)
    elif not isinstance(left, pd.Series):
        right, left = _alike(right, left)
    result = COMPARISONS[type(op)](left, right)
    for side in (left, right):
        if isinstance(side, pd.Series):
            result = result & side.notna()
    return np.asarray(result.to_numpy(bool))


def _alike(column: pd.Series, literal: Any) -> tuple[pd.Series, Any]:
    """Both as numbers or both as text, so that `site == 1` and `site == '1'` mean the same."""
    several = isinstance(literal, list | tuple | set)
    values = list(literal) if several else [literal]
    numbers, texts = pd.to_numeric(column, errors="coerce"), [str(value).casefold() for value in values]
    as_number = any(not isinstance(value, str) for value in values)
    if pd.api.types.is_numeric_dtype(column) or (as_number and numbers.count() == column.count()):
        wanted = [float(value) for value in values] if several else float(literal)
        return numbers, wanted
    # The table's own codes were decoded on reading, so `sex != 2` would quietly keep everyone.
    held = {*column.dropna(), *DECODED.get(str(column.name), ())}
    if (as_number or column.name in DECODED) and (strangers := [text for text in texts if text not in held]):
        raise unknown(f"value of {column.name}", strangers[0], sorted(held))
    return column, texts if several else texts[0]


def _operand(node: ast.expr, people: pd.DataFrame) -> Any:
    if not isinstance(node, ast.Name):
        return ast.literal_eval(node)
    if node.id.lower() not in people:
        raise InputError(f"{unknown('column', node.id, people.columns)} Text needs quotes: site == 'S20'.")
    column = people[node.id.lower()]
    return column if pd.api.types.is_numeric_dtype(column) else column.astype("str").str.casefold()
