"""`webface evaluate`: make templates of the benchmarks' faces, score them, and report."""
