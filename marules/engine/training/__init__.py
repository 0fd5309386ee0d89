"""Fits the combiners, per asset or pooled, and estimates their errors."""
