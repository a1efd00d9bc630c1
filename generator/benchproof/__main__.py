"""Lets `python -m benchproof` stand in for the command."""

from benchproof.cli import main

main()
