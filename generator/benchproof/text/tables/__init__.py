"""Lines of text cells, read from CSV however it was saved. Importers and request logs both start from these."""
