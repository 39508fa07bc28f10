"""Imagery, models, detection, evaluation and training. Knows nothing of workspaces or pages."""
