"""The command line. It imports the pipeline only inside a command, so that --help is quick."""
