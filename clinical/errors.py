"""The one error that users are meant to see."""


class CamseError(Exception):
    """A problem the user can fix, told in one sentence that names the fix.

    The message never quotes a note, so it is safe to print or log. Errors that a clinician can
    meet on the page are also told in `chinese`.
    """

    def __init__(self, message: str, *, chinese: str | None = None) -> None:
        super().__init__(message)
        self.chinese = chinese or message
