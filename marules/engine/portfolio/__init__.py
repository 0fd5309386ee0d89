"""The stages that evaluate a portfolio."""
