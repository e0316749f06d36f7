"""From the catalog to a folder that others can use: crops in a trainer's format, and their papers."""
