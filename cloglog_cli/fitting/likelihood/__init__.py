"""The objectives of a fit: a response model summed over rows, with constraints and a penalty."""
