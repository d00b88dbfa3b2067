"""A constrained Newton method for stacks of problems. It sees an objective, and no model."""
