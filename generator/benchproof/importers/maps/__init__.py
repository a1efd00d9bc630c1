"""Reads any JSON, JSON Lines or CSV through a declarative map."""
