"""Devices, memory, safe file writes, HTTP and the root error."""
