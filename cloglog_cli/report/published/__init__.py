"""The tables of `report`: tidy columns for programs, and the same as a journal prints them."""
