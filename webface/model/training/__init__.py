"""Training. `loop` and what it imports need only PyTorch and NumPy."""
