"""From an export to the pixels that a network reads."""
