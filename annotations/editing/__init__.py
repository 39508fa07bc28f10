"""Edit operations: every rule of editing, once."""
