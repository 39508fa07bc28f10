"""What changed between a register or earlier imagery, and later imagery."""
