"""Prove a dataset: train the reference networks on an export, and score them on the benchmarks."""
