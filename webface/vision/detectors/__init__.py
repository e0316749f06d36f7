"""The kinds of detector network: how each takes an image, and how its outputs are decoded."""
