"""An exception for each status code."""


class Error(Exception):
    """The base of Troupe's exceptions. `code` is the number of TensorFlow's status code."""
    code: int


class CancelledError(Error):
    """The step was cancelled, or its model was closed."""
    code = 1


class UnknownError(Error):
    """A failure of no other kind."""
    code = 2


class InvalidArgumentError(Error, ValueError):
    """A feed, a name or an option is wrong."""
    code = 3


class DeadlineExceededError(Error, TimeoutError):
    """The step's timeout has passed."""
    code = 4


class NotFoundError(Error, LookupError):
    """A file, a node, an op or a signature does not exist."""
    code = 5


class AlreadyExistsError(Error):
    """What was to be made is there already."""
    code = 6


class PermissionDeniedError(Error):
    """A file or a worker is not this user's to use."""
    code = 7


class ResourceExhaustedError(Error):
    """Memory has run out, or a limit was passed."""
    code = 8


class FailedPreconditionError(Error):
    """The model is in no state for this: it is closed, say, or a variable has no value."""
    code = 9


class AbortedError(Error):
    """Something else ended the step."""
    code = 10


class OutOfRangeError(Error):
    """An iterator or a queue has no more."""
    code = 11


class UnimplementedError(Error):
    """Troupe lacks an op or a feature."""
    code = 12


class InternalError(Error):
    """A fault in Troupe."""
    code = 13


class UnavailableError(Error):
    """A worker is lost or cannot be reached. A later step may succeed."""
    code = 14


class DataLossError(Error):
    """A file is damaged."""
    code = 15


class UnauthenticatedError(Error):
    """A worker and its client do not have the same key."""
    code = 16


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def error_of(code: int, message: bytes) -> Error:
    return _BY_CODE.get(code, UnknownError)(message.decode(errors="backslashreplace"))
