"""`marules signal` and `marules orders`: what a study holds after its next fill."""
