"""Model versions, their cached predictions, and retraining."""
