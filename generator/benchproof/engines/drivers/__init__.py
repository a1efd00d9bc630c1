"""The built-in drivers. Each is registered under the entry point group `benchproof.engines`."""
