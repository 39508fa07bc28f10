"""Running a model over imagery of any size."""
