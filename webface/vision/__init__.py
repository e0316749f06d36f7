"""Pixels and networks: decode, detect, align, embed, and the pool that runs them. No catalog here."""
