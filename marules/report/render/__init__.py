"""Renders a `Document` as HTML or PDF, and a `Chart` as SVG or as a matplotlib figure.

The templates receive all text as data, so none of it acts as markup.
"""
