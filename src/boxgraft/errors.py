"""The one exception that means "the input is at fault"."""


class BoxgraftError(Exception):
    """A mistake that the user can mend. The message is one line and names the cause."""
