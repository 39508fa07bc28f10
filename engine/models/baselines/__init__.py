"""The two papers' own networks, as published."""
