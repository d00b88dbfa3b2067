"""The geometry of separation, against linear programming."""

import numpy as np
import pytest
from scipy.optimize import linprog

from cloglog_cli.fitting.separation.cones import Cone, strictly_satisfiable


def most(vector, facets):
    """The largest vector·d over the cone, within a box."""
    return -linprog(-vector, -facets, np.zeros(len(facets)), bounds=(-1, 1)).fun


def unit_rows(rng, count, size):
    """Small integers, which give the ties and degenerate corners that real designs do."""
    rows = rng.integers(-2, 3, (count, size)).astype(float)
    rows = rows[rows.any(axis=1)]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def solid_cone(rng, count, size):
    rows = unit_rows(rng, count, size)
    return rows * np.sign(rows @ rng.normal(size=size))[:, None]


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_that_can_be_made_positive(seed):
    rng = np.random.default_rng(seed)
    size = 2 + seed % 5
    rows = solid_cone(rng, 2 * size, size)
    rows = np.vstack([rows, -rows[: seed % 3]])
    expected = [most(row, rows) > 1e-7 for row in rows]
    assert list(strictly_satisfiable(rows, rng.normal(size=size))) == expected


@pytest.mark.parametrize("seed", range(20))
def test_signs_throughout_a_cone(seed):
    rng = np.random.default_rng(seed)
    size = 2 + seed % 5
    facets = solid_cone(rng, [size - 1, size, 3 * size, 12 * size][seed % 4], size)
    mixtures = rng.integers(0, 2, (4, len(facets))) @ facets + facets[0]
    vectors = np.vstack([np.eye(size), unit_rows(rng, 4, size), mixtures, -mixtures[:2]])
    rises, falls = (np.array([most(sign * v, facets) > 1e-7 for v in vectors]) for sign in (1, -1))
    expected = np.where(rises & falls, np.nan, np.where(rises, 1.0, -1.0))
    np.testing.assert_array_equal(Cone(facets).signs(vectors), expected)
    np.testing.assert_array_equal(Cone(facets).essential().signs(vectors), expected)


def test_a_facet_beyond_the_first_thousands_counts():
    angles = np.append(np.linspace(0.1, 1, 2500), -0.2)
    facets = np.column_stack([np.cos(angles), np.sin(angles)])
    np.testing.assert_array_equal(Cone(facets).signs(np.eye(2)), [1, np.nan])
    np.testing.assert_array_equal(Cone(facets[:-1]).signs(np.eye(2)), [np.nan, np.nan])
