"""Reading imagery: files of every kind as 8-bit RGB at a chosen ground resolution."""
