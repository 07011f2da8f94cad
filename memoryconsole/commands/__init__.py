"""One module for each subcommand, with a `run(arguments)`."""


class Refusal(Exception):
    """Ends a command with this message and no traceback."""
