"""What can go wrong. The messages are the library's."""


class Error(Exception):
    """Why a call gave no answer."""


class InputError(Error, ValueError):
    """A mistake in a model, a file or an option, or a size past a documented limit."""


class DeviceError(Error, RuntimeError):
    """No adapter was found, or the device failed."""


class OutputError(Error, OSError):
    """A result could not be written."""


class NumericalError(Error, ArithmeticError):
    """A numerical method did not reach its tolerance."""


class MixtimeWarning(UserWarning):
    """A caveat about an answer, which is also in its `warnings`."""
