"""From a file's bytes to entries with numbers in known units, whichever tool wrote it."""
