"""The kinds of load. A `LoadKind` decides when each request is sent, and `apply` runs it on the client."""
