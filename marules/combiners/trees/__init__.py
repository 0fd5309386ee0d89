"""Combiners made of decision trees, and the one tree grower that they share."""
