"""Parsers that turn files and DataFrames into tables, and tables into price histories."""
