"""The public functions and `Result`, which `marules` exports, and the operations that they share with the CLI."""
