"""The stored run: its types, writer, reader and hashes."""
