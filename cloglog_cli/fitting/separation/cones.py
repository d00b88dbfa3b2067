"""Convex cones of directions: the geometry of a likelihood that peaks at infinity."""

from typing import NamedTuple

import numpy as np

from cloglog_cli.core.arrays import Floats, Ints, Mask, norm

_CLOSE = 1e-9
_ROWS_AT_ONCE = 1000


def nearest_in_cone(generators: Floats, target: Floats) -> tuple[Floats, Ints]:
    """What is left of `target` beyond the cone of these rows, and the rows that were used."""
    from scipy.optimize import nnls

    working = np.arange(min(len(generators), _ROWS_AT_ONCE))
    while True:
        weights = nnls(generators[working].T, target, maxiter=50 * len(target) + 3 * len(working))[
            0
        ]
        rest, used = target - weights @ generators[working], working[weights > 0]
        if len(working) == len(generators) or norm(rest) < _CLOSE * norm(target):
            return rest, used
        promise = generators @ rest
        promise[working] = 0
        best = np.argsort(-promise)[:_ROWS_AT_ONCE]
        if not (best := best[promise[best] > 1e-13 * norm(rest)]).size:
            return rest, used
        working = np.concatenate([working, best])


def strictly_satisfiable(rows: Floats, hint: Floats) -> Mask:
    """The largest set of unit rows that one d with rows·d ≥ 0 makes positive.

    By Stiemke's lemma the set is empty just when some positive weights sum the rows to zero.
    The closest such sum is itself a direction d, which settles some rows; the rest go round again.
    """
    if np.all(rows @ hint > _CLOSE * norm(hint)):
        return np.ones(len(rows), bool)
    unsettled = np.arange(len(rows))
    while unsettled.size:
        direction = -nearest_in_cone(rows[unsettled], -rows[unsettled].sum(axis=0))[0]
        positive = rows[unsettled] @ direction > _CLOSE * max(float(norm(direction)), 1e-3)
        if norm(direction) < _CLOSE * np.sqrt(unsettled.size) or not positive.any():
            break
        unsettled = unsettled[~positive]
    return ~np.isin(np.arange(len(rows)), unsettled)


def distinct_rows(rows: Floats) -> Ints:
    """One index for each row that differs from the others by more than rounding, in order."""
    blend = rows @ np.cos(np.arange(1.0, rows.shape[1] + 1) ** 2)
    return np.sort(np.unique(np.round(blend, 12), return_index=True)[1])


class Cone(NamedTuple):
    """The directions d with facets·d ≥ 0. The facets are unit rows, the tightest first."""

    facets: Floats

    def signs(self, vectors: Floats) -> Floats:
        """For each vector v, the sign that v·d has throughout the cone; NaN if it has both."""
        units = vectors / norm(vectors)[:, None]
        return np.where(self._spans(units), 1.0, np.where(self._spans(-units), -1.0, np.nan))

    def _spans(self, units: Floats) -> Mask:
        """By Farkas' lemma, v·d ≥ 0 throughout just when v is a positive sum of the facets."""
        if len(self.facets) <= self.facets.shape[1]:
            return _positive_sums(self.facets, units)
        inside, unsettled = np.zeros(len(units), bool), np.arange(len(units))
        while unsettled.size:
            first, unsettled = unsettled[0], unsettled[1:]
            rest, used = nearest_in_cone(self.facets, units[first])
            inside[first] = norm(rest) < _CLOSE
            if not unsettled.size:
                break
            # Either answer comes with a proof, which often settles many other vectors too.
            if inside[first]:
                settled = inside[unsettled] = _positive_sums(self.facets[used], units[unsettled])
            else:
                settled = units[unsettled] @ rest > _CLOSE * norm(rest)
            unsettled = unsettled[~settled]
        return inside

    def essential(self) -> "Cone":
        """Without facets that others imply. Of very many, the tightest stand for all."""
        size = self.facets.shape[1]
        facets = self.facets[: 200 + 2 * size]
        for at in reversed(range(len(facets))):
            if len(facets) <= size:
                break
            others = np.delete(facets, at, axis=0)
            if norm(nearest_in_cone(others, facets[at])[0]) < _CLOSE:
                facets = others
        return Cone(facets)


def _positive_sums(generators: Floats, units: Floats) -> Mask:
    weights = np.linalg.lstsq(generators.T, units.T, rcond=None)[0].T
    exact = norm(weights @ generators - units) < _CLOSE
    return np.asarray(exact & (weights > -_CLOSE).all(axis=1))
