"""Which ground to look at next."""
