"""Users' text, as every other package reads it: files, numbers, JSON, and what a terminal prints."""
