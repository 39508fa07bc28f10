"""One training loop for all models, with its sampling and background jobs."""
