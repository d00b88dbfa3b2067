"""A predictor typed with its numbers, such as '-1 + 0.7*x', as terms and coefficients."""

import re

import numpy as np

from cloglog_cli.core.arrays import Floats
from cloglog_cli.core.errors import InputError
from cloglog_cli.formula.expressions import check_variable, kind_of, learning_calls
from cloglog_cli.formula.functions import Kind
from cloglog_cli.formula.syntax import Node, parse_expression, with_constants
from cloglog_cli.formula.terms import Term, Terms


def parse_equation(text: str) -> tuple[Terms, Floats]:
    # A paper's left-hand side, as in "logit(p) = ...", is only a label.
    right = re.sub(r"^[^=<>!\"']*=(?!=)", "", text)
    side = with_constants(parse_expression(right), None).bare()
    is_sum = side.operators[:1] in (("+",), ("-",))
    coefficients: dict[Term, float] = {(): 0.0}
    for sign, part in zip(("+", *side.operators), side.args if is_sum else (side,), strict=False):
        size, term = _product(part)
        coefficients[term] = coefficients.get(term, 0.0) + (size if sign == "+" else -size)
    values = np.array(list(coefficients.values()))
    if not np.isfinite(values).all():
        raise InputError(f"The equation '{text}' has a coefficient that is not finite.")
    return Terms(True, tuple(coefficients)[1:], ()), values


def _product(node: Node) -> tuple[float, Term]:
    node = node.bare()
    if node.kind == "number":
        return float(node.text), ()
    if node.kind == "unary" and node.text != "!":
        size, term = _product(node.args[0])
        return (-size if node.text == "-" else size), term
    if node.operators[:1] in (("*",), ("/",), (":",)):
        size, term = 1.0, ()
        for operator, arg in zip(("*", *node.operators), node.args, strict=True):
            factor, variables = _product(arg)
            if operator == "/" and variables:
                inverse = Node("chain", "", (Node("number", "1"), arg), ("/",))
                factor, variables = 1.0, (Node("call", "I", (inverse,)),)
            size = float(np.divide(size, factor)) if operator == "/" else size * factor
            term += variables
        return size, term
    variable = node if node.kind in ("name", "call") else Node("call", "I", (node,))
    check_variable(variable)
    if kind_of(variable) not in (Kind.NUMBER, Kind.TRUTH) or learning_calls([variable]):
        raise InputError(
            f"{node} needs data, which an equation lacks. Write it out, as in "
            '0.3*(x - 50)/10 or 0.5*(sex == "M").'
        )
    return 1.0, (variable,)
