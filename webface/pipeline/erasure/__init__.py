"""Taking things out of a workspace for good: `forget` and `prune`."""
