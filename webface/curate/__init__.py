"""Labelled faces to a dataset: benchmark overlap, the minimum size, and the export."""
