"""The errors that a user can act on. The command line prints them as one message, with no traceback."""


class WebfaceError(Exception):
    """Raised by any command for a mistake in its input or set-up. Finished work is kept."""


class BusyError(WebfaceError):
    """Raised when another command holds the workspace or the run. Nothing has been done."""


class QuestionError(WebfaceError):
    """Raised when only the user can tell what an input means. The message has the ways to answer."""


class DamagedPhotoError(WebfaceError):
    """Raised for a stored photo that is missing or not as it was stored. `build` then collects it again."""


class EmptyDatasetError(WebfaceError):
    """Raised by `export` and `build` when no face is left. The message says where they were lost."""
