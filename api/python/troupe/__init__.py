"""Runs TensorFlow models without TensorFlow.

    import troupe

    model = troupe.load("my_model")
    probs = model(x=array)["probs"]
"""
import numpy as _numpy

from . import _arrays, _errors
from ._errors import (
    AbortedError, AlreadyExistsError, CancelledError, DataLossError, DeadlineExceededError, Error,
    FailedPreconditionError, InternalError, InvalidArgumentError, NotFoundError, OutOfRangeError,
    PermissionDeniedError, ResourceExhaustedError, UnauthenticatedError, UnavailableError, UnimplementedError,
    UnknownError)
from ._model import Health, Model, load
from ._process import Worker, trace
from ._signature import PartialRun, Signature, TensorInfo
from .lib import native as _native

__version__: str = _native.version
__all__ = [
    "load", "trace", "Model", "Signature", "TensorInfo", "PartialRun", "Health", "Worker", "Error",
    "AbortedError", "AlreadyExistsError", "CancelledError", "DataLossError", "DeadlineExceededError",
    "FailedPreconditionError", "InternalError", "InvalidArgumentError", "NotFoundError", "OutOfRangeError",
    "PermissionDeniedError", "ResourceExhaustedError", "UnauthenticatedError", "UnavailableError",
    "UnimplementedError", "UnknownError"]

_native.connect(_errors.error_of, _arrays.to_feed, _arrays.from_fetch, _numpy.ndarray, _arrays.DTYPES)

for _name in __all__:
    globals()[_name].__module__ = __name__  # so that tracebacks and help() show the public name
