"""The rows of a stack of fits. Other modules reach them only through `Rows`, by blocks."""
