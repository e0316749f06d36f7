"""Sources to subjects, photos and name tags."""
