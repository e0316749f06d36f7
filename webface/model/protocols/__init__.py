"""Read the benchmarks: which pictures each one holds, and how it pairs them."""
