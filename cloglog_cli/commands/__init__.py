"""Each command's request and its run(). The command line and Python are thin fronts on these."""
