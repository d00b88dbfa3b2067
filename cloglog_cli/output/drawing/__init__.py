"""Figures drawn: to a file with matplotlib, or as text in the terminal."""
