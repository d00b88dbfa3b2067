"""Objectives with known answers, for testing the solver and the profile path without a model."""

import numpy as np

from cloglog_cli.fitting.solver.objective import Evaluation


class Toy:
    """Owner i maximises functions[i], which gives (value, gradient, Hessian), subject to
    normals·x ≤ limits."""

    def __init__(self, functions, normals=(), limits=()):
        self.functions = functions
        self.normals, self.limits = np.array(normals, float), np.array(limits, float)
        self.constrained = bool(len(limits))

    def evaluate(self, points, owners, with_curvature=True):
        count, size = points.shape
        at = Evaluation(np.empty(count), np.empty((count, size)), np.empty((count, size, size)))
        for row, (point, owner) in enumerate(zip(points, owners, strict=True)):
            value, gradient, hessian = self.functions[owner](point)
            if self.constrained and (self.normals @ point > self.limits + 1e-12).any():
                value = -np.inf
            at.put(row, (value, gradient, -np.array(hessian, float)))
        return (
            at if with_curvature else at._replace(curvature=np.empty((count, 0, 0)))
        ).where_finite()

    def first_constraint(self, points, steps, owners):
        rates = steps @ self.normals.T
        room = np.maximum(self.limits - points @ self.normals.T, 1e-15)
        nearing = rates > 1e-13 * np.linalg.norm(steps, axis=1, keepdims=True)
        multiples = np.where(nearing, room / rates, np.inf)
        return multiples.min(axis=1), self.normals[multiples.argmin(axis=1)]


def quadratic(centre, precision):
    def function(x):
        gradient = precision @ (centre - x)
        return -0.5 * (centre - x) @ gradient, gradient, -precision

    return function


def random_quadratic(rng, size):
    factor = rng.normal(size=(size, size + 2))
    return rng.normal(0, 2, size), factor @ factor.T
