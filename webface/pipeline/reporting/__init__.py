"""`report.html`: one file that says what was built."""
