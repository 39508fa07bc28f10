"""What people store: scenes, labels, edits and model versions."""
