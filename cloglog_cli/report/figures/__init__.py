"""Figures as plain data: what each shows, with no word on how it is drawn."""
