"""Drafts all that an import will store, sets it against earlier imports, and writes it as a run."""
