"""Matching found buildings with true ones, and the figures and overlays that follow."""
