"""From YAML to plain data that fits the schema, with every mistake placed at its line."""
