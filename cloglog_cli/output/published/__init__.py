"""Writers of a finished table, each of which takes a report that has a publication."""
