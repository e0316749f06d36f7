"""From templates to scores, and from scores to figures. Plain functions on arrays."""
