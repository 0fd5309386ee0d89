"""Evaluates a `Study` into results, as a pipeline of typed stages that `runner` drives."""
