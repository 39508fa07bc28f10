"""What changed on a scene: finding it, keeping it, and what people decide about it."""
