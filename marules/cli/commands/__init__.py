"""A module per command, named as the command is."""
