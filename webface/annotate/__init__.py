"""Photos to faces, faces to templates, templates to seeds, and seeds to labels."""
