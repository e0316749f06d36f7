"""The reference networks. Each maps scaled pixels (n, channels, height, width) to features (n, d)."""
