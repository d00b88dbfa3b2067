"""Starting values, and the search for the highest of several local maxima."""
