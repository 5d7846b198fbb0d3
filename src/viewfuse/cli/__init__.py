"""The command line. Scientific libraries load inside the commands, so that help comes at once."""

from viewfuse.cli.app import main

__all__ = ["main"]
