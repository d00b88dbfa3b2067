"""Design columns as polynomials in symbols, to see what a formula implies without any rows.

A symbol is a numeric column, a function of columns that is taken as it stands, or an indicator.
Columns with independent symbols are independent, so relations between two formulas' columns are
linear algebra on the polynomials' coefficients. A relation that rests on more than arithmetic and
the rules for logarithms and levels is not seen, but none is ever claimed that does not hold.
"""

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints
from cloglog_cli.data.dataset import Dataset
from cloglog_cli.data.labels import Labels
from cloglog_cli.formula.calls import Call, constant_number
from cloglog_cli.formula.encoding import Encoding
from cloglog_cli.formula.evaluation import Rows
from cloglog_cli.formula.expressions import bind, kind_of, learning_calls, log_base
from cloglog_cli.formula.functions import MOST_DEGREE, Kind
from cloglog_cli.formula.syntax import Node
from cloglog_cli.formula.variables import Factor, Numeric


class Symbol(NamedTuple):
    name: str
    level: int = -1  # for an indicator, which of the exclusive cases of `name` it is


Monomial: TypeAlias = frozenset[tuple[Symbol, int]]  # each symbol with its power
ONE: Monomial = frozenset()
INFINITY = Symbol("Inf")  # the value of log(0) at a level of zero
_MOST_MONOMIALS = 2000  # beyond this, a product is taken as it stands


def _product(one: Monomial, other: Monomial) -> Monomial | None:
    """None if it is zero, as two levels of one factor never occur together."""
    powers = Counter(dict(one)) + Counter(dict(other))
    indicators = [symbol for symbol in powers if symbol.level >= 0]
    if len({symbol.name for symbol in indicators}) < len(indicators):
        return None
    return frozenset((symbol, 1 if symbol.level >= 0 else n) for symbol, n in powers.items())


class Polynomial:
    """Its coefficients are numbers, or (groups,) arrays where they were learned."""

    __array_ufunc__ = None  # so that array * polynomial is left to this class

    def __init__(self, terms: Mapping[Monomial, Any]) -> None:
        self.terms = {key: value for key, value in terms.items() if np.any(value)}

    @classmethod
    def of(cls, value: Any) -> "Polynomial":
        if isinstance(value, Symbol):
            return cls({frozenset([(value, 1)]): 1.0})
        return value if isinstance(value, Polynomial) else cls({ONE: value})

    def __add__(self, other: Any) -> "Polynomial":
        terms = dict(self.terms)
        for key, value in Polynomial.of(other).terms.items():
            terms[key] = terms.get(key, 0.0) + value
        return Polynomial(terms)

    def __sub__(self, other: Any) -> "Polynomial":
        return self + Polynomial.of(other) * -1.0

    def __mul__(self, other: Any) -> "Polynomial":
        terms: dict[Monomial, Any] = {}
        for right_key, right in Polynomial.of(other).terms.items():
            for left_key, left in self.terms.items():
                if (key := _product(left_key, right_key)) is not None:
                    terms[key] = terms.get(key, 0.0) + left * right
        return Polynomial(terms)

    def __truediv__(self, divisor: Floats | float) -> "Polynomial":
        return self * np.divide(1.0, divisor)

    def __pow__(self, power: int) -> "Polynomial":
        return reduce(mul, [self] * power, Polynomial.of(1.0))

    @property
    def constant(self) -> Any:
        """Its value if it has no symbols, else None."""
        return self.terms.get(ONE, 0.0) if self.terms.keys() <= {ONE} else None

    def line_in(self, symbol: Symbol) -> tuple[Any, Any] | None:
        """The intercept and the slope, if it is a line in this one symbol."""
        key = frozenset([(symbol, 1)])
        if key in self.terms and self.terms.keys() <= {ONE, key}:
            return self.terms.get(ONE, 0.0), self.terms[key]
        return None


def logarithm_of(node: Node) -> Symbol:
    return Symbol(f"log({node.bare()})")


class Discrete(NamedTuple):
    """A column whose every value is known."""

    labels: list[str]
    table: Ints  # (groups, most levels) places in `labels`; -1 pads


class Algebra:
    """Expands one encoding. Encodings that are to be compared must share the other arguments."""

    def __init__(
        self,
        encoding: Encoding,
        groups: int,
        discrete: Mapping[str, Discrete] = {},
        ranges: Mapping[str, Floats] = {},
    ) -> None:
        """A column with a range is centred and scaled by it, which keeps its powers apart."""
        self._encoding = encoding
        self._groups = groups
        self._discrete = discrete
        self._ranges = ranges

    def design_columns(self) -> list[Polynomial]:
        columns = []
        for block in self._encoding.blocks:
            parts = [self.columns(part.variable) for part in block.parts]
            for choices in block.choices():
                chosen = [own[choice] for own, choice in zip(parts, choices, strict=True)]
                columns.append(reduce(mul, chosen, Polynomial.of(1.0)))
        return columns

    def offset(self) -> Polynomial:
        offsets = (self.columns(Numeric(node))[0] for node in self._encoding.terms.offsets)
        return sum(offsets, Polynomial({}))

    def columns(self, variable: Numeric | Factor) -> list[Polynomial]:
        node = variable.node
        name, *others = node.columns()
        if not others and name in self._discrete:
            values = variable.values(self._at_levels(name), strict=False)
            if isinstance(variable, Factor):
                values = [(values[0] == choice) * 1.0 for choice in range(variable.width)]
            return [self._by_level(name, each) for each in values]
        if isinstance(variable, Factor):
            return self._indicators(variable)
        if kind_of(node) is not Kind.BASIS:
            return [self.expand(node)]
        if bind(node).function.is_arithmetic:
            return list(self._called(node))
        return [Polynomial.of(Symbol(f"{node}{choice}")) for choice in range(variable.width)]

    def expand(self, node: Node) -> Polynomial:
        node = node.bare()
        if node.kind in ("number", "constant"):
            return Polynomial.of(constant_number(node))
        names = node.columns()
        if len(names) == 1 and names[0] in self._discrete:
            return self._by_level(names[0], self._at_levels(names[0]).evaluate(node))
        if node.kind == "name":
            return self._column(node.text)
        if base := log_base(node):
            return Polynomial.of(logarithm_of(node.args[0])) / np.log(base)
        if node.kind == "call" and bind(node).function.is_arithmetic:
            return Polynomial.of(self._called(node))
        if kind_of(node) is Kind.TRUTH:
            return Polynomial.of(Symbol(str(node), 1))
        if node.kind == "unary":
            return self.expand(node.args[0]) * (-1.0 if node.text == "-" else 1.0)
        found = self._arithmetic(node) if node.kind == "chain" else None
        return Polynomial.of(Symbol(str(node))) if found is None else found

    def _column(self, name: str) -> Polynomial:
        symbol = Polynomial.of(Symbol(name))
        if name not in self._ranges:
            return symbol
        low, high = np.nan_to_num(self._ranges[name]).T
        return symbol * np.where(high > low, (high - low) / 2, 1.0) + (high + low) / 2

    def _called(self, node: Node) -> Any:
        function, operands, settings = bind(node)
        symbols: list[Any] = [self.expand(operand) for operand in operands]
        learned = self._encoding.learned.get(node, np.zeros((0, 0)))
        return function.evaluate(Call(symbols, settings, learned, np.arange(self._groups)))

    def _arithmetic(self, node: Node) -> Polynomial | None:
        value, *others = map(self.expand, node.args)
        for operator, other in zip(node.operators, others, strict=True):
            constant = other.constant
            if operator in "+-":
                value = value + other if operator == "+" else value - other
            elif operator == "*" and len(value.terms) * len(other.terms) <= _MOST_MONOMIALS:
                value = value * other
            elif operator == "/" and constant is not None and np.all(constant):
                value = value / constant
            elif operator == "^" and np.ndim(constant) == 0 and constant in range(MOST_DEGREE + 1):
                if len(value.terms) > 2 and len(value.terms) ** constant > _MOST_MONOMIALS:
                    return None
                value = value ** int(constant)
            else:
                return None
        return value

    def _at_levels(self, name: str) -> Rows:
        """Each level of each group, on which a function of this column is just a table."""
        labels, table = self._discrete[name]
        data = Dataset({name: Labels(table.ravel(), labels)}, np.arange(table.size))
        group = np.repeat(np.arange(self._groups), table.shape[1])
        return Rows(data, group, self._encoding.learned)

    def _by_level(self, name: str, values: Floats) -> Polynomial:
        """Each group's value at its first level, plus a step for each other level that it has."""
        table = self._discrete[name].table
        values = np.reshape(values, table.shape)

        def stepped(part: Floats) -> Polynomial:
            steps = np.where(table >= 0, part - part[:, :1], 0.0)
            levels = np.flatnonzero(steps.any(axis=0)).tolist()
            terms = {frozenset([(Symbol(name, at), 1)]): steps[:, at] for at in levels}
            return Polynomial({ONE: part[:, 0], **terms})

        finite = stepped(np.where(np.isfinite(values), values, 0.0))
        return finite + stepped(np.where(np.isinf(values), np.sign(values), 0.0)) * INFINITY

    def _indicators(self, factor: Factor) -> list[Polynomial]:
        """Of levels that are computed from numbers. Their symbols go by the sorted labels."""
        node, (labels, table, _) = factor.node, factor.levels
        inner = node.args[0] if node.is_call("factor") else node
        if kind_of(inner) is Kind.TRUTH and not learning_calls([inner]):
            truth = self.expand(inner)
            cases = {"TRUE": truth, "FALSE": Polynomial.of(1.0) - truth}
            return [cases[label] for label in labels]
        ordered = Algebra(self._encoding, self._groups, {str(node): sorted_levels(labels, table)})
        codes = ordered._discrete[str(node)].table
        return [ordered._by_level(str(node), (codes == own[:, None]) * 1.0) for own in table.T]


def sorted_levels(labels: list[str], table: Ints) -> Discrete:
    """Each group's levels in one fixed order, whatever the reference."""
    rank = np.append(np.argsort(np.argsort(np.array(labels, object))), len(labels))
    return Discrete(labels, np.take_along_axis(table, np.argsort(rank[table], axis=1), 1))
