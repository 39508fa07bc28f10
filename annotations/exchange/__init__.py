"""Labels in and buildings out."""
