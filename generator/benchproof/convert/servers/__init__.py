"""From a server's command to an engine's keys."""
