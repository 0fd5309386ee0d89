"""`marules evaluate`: returns that were made elsewhere, and saved runs."""
