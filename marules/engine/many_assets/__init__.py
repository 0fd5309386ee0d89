"""Runs a study on many assets, on this machine's cores or on a cluster."""
