"""The one exception that users are meant to read."""


class UserError(Exception):
    """A mistake the user can put right. The message names the cause and the cure."""


class MissingLanguageError(UserError):
    """A file is sound, but holds other languages than were asked for."""
