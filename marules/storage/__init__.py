"""Run directories, checkpoints, and the hashes that identify them."""
