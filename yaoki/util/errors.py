"""The errors that users are meant to read."""


class YaokiError(Exception):
    """The base of the errors that yaoki raises. Its message is the one that a command prints."""


class InputError(YaokiError):
    """Something the user gave cannot be used. The message names it and says what to do."""
