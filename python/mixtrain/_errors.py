"""An exception for each mt_status. Each is also the built-in exception of its kind."""


class Error(Exception):
    """A failure that the library reports. `status` is its mt_status."""

    status: int


class BadInputError(Error, ValueError):
    """The settings, a file or an array is wrong."""

    status = 1


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""

    status = 2


class WriteError(Error, OSError):
    """A file could not be written."""

    status = 3


class DeviceError(Error, RuntimeError):
    """There is no usable GPU, or a CUDA call failed."""

    status = 4


class DivergedError(Error, FloatingPointError):
    """The gradients stopped being finite."""

    status = 5


class InternalError(Error, RuntimeError):
    """A fault in mixtrain."""

    status = 6


BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}
