"""Estimates of out-of-sample prediction error: cross-validation and the bootstrap family."""
