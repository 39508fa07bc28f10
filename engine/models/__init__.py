"""The networks, one a file, and their checkpoints."""
