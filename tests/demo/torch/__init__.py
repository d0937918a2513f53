"""A stand-in for PyTorch, so that the demo needs no download. It has only all_reduce."""
