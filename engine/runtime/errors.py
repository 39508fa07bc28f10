"""The one root error."""


class RooftraceError(Exception):
    """A problem that the user can mend. The message names the cause and the remedy."""
