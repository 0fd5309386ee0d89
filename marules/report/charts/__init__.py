"""Builds each chart as a `Plot` from the stored chart data."""
