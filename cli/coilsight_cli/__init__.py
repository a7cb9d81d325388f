"""The `coilsight` command: one file a command, each importing heavy libraries only when it runs."""
