"""Infrastructure that has no finance in it, and that every layer may import."""
