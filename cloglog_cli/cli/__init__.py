"""The command line: a thin front on commands/, with one error boundary."""
