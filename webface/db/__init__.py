"""The workspace: its SQLite catalog and its photo store."""
