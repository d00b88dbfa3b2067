"""Checks of a fitted model.

results.py      what a check is
assumptions.py  the tests of the link, the dispersion and proportional hazards
predicted.py    rows with their predictions: fitted, new, or held out by folds.py
scores.py       AUC, Brier score and log loss of those; calibration.py recalibrates them
added_terms.py  a refit with more columns, which is how most of the tests are made
influence.py    residuals, and the rows that matter most
"""
