"""What users write or keep: rosters, photo lists and folders."""
