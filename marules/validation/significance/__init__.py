"""Significance tests and confidence intervals for the returns of many trials."""
