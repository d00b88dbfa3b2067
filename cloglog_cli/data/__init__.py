"""Files and tables to typed columns that know their places. Knows nothing of models.

`reader.open_source` is the way in. A reader from `formats/` hands over columns as its format
stores them, `converter` makes each one floats or `Labels`, and a `Dataset` gives those out as
numbers or as levels.
"""
