"""Read rosters, photo lists and names files, in whatever layout they were saved or published."""
