"""A reader for each format, listed in `registry`. Readers find cells and never interpret them."""
