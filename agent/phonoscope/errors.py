"""The one exception that users are meant to see."""


class PhonoscopeError(Exception):
    """Bad input or a fault in the surroundings. The message is one line that names the cause."""
