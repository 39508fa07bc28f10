"""Outlines as geometry: frames, pairing, wall fitting and shared walls."""
