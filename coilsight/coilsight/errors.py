"""Errors that a user can mend. Each message names the cause and the mend."""


class CoilsightError(Exception):
    pass


class InputError(CoilsightError, ValueError):
    """A frame, an option or a setting that cannot be used as it is."""


class TooLargeError(InputError):
    pass


class RecipeError(CoilsightError):
    pass


class EngineError(CoilsightError):
    pass


class ServerError(CoilsightError):
    """The server could not be reached, or refused the call."""
