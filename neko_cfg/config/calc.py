"""`${calc:...}`: arithmetic on numbers, and nothing else."""

from __future__ import annotations

import ast
import math
import operator
from typing import Any

import simpleeval

from . import limits

_FUNCTIONS = {f.__name__: f for f in (abs, min, max, int, float, math.ceil, math.floor, math.sqrt, math.log)}
_SYNTAX = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Load, ast.operator, ast.unaryop)


def _power(base: Any, exponent: Any) -> Any:
    if type(base) is type(exponent) is int and (base.bit_length() - 1) * exponent > limits.INTEGER_BITS:
        raise OverflowError(f"the result has more than {limits.INTEGER_BITS} bits")
    return base**exponent if type(exponent) is int else math.pow(base, exponent)


def _round(number: Any, digits: int | None = None) -> Any:
    # Rounding an integer computes 10 ** -digits.
    return round(number, digits and max(digits, -limits.INTEGER_BITS))


_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def calculate(*parts: Any) -> Any:
    """Evaluate one expression. The grammar splits it at commas, so `parts` may be several."""
    expression = ",".join(map(str, parts)).strip()
    if len(expression) > limits.EXPRESSION_LENGTH:
        raise ValueError(f"the expression is longer than {limits.EXPRESSION_LENGTH} characters")
    parsed = ast.parse(expression, mode="eval")
    for part in ast.walk(parsed):
        if not (isinstance(part, _SYNTAX) or (isinstance(part, ast.Constant) and type(part.value) in (int, float))):
            raise ValueError(f"{expression!r} is not arithmetic on numbers")
    evaluator = simpleeval.SimpleEval(_OPERATORS, _FUNCTIONS | {"round": _round}, {"pi": math.pi, "inf": math.inf})
    result = evaluator.eval(expression, previously_parsed=parsed.body)
    if type(result) not in (int, float):
        raise ValueError(f"{expression!r} does not give a number")
    return result
