"""The importers of the formats that need no map."""
