"""What Ingot raises, and warns of."""


class Error(Exception):
    """The base of all of Ingot's exceptions."""


class CaptureError(Error):
    """PyTorch could not turn a module into one graph."""


class CompileError(Error):
    """The compiler refused the model. The text is its diagnostics."""


class InvalidArgumentError(Error, ValueError):
    """An input that does not fit the model, or an option's value that makes no sense."""


class InvalidModuleError(Error):
    """Not a compiled model, or a truncated or damaged one."""


class UnsupportedError(Error):
    """A sound module that needs a newer runtime, another CPU, a GPU or a newer driver."""


class RunError(Error):
    """The model refused its data, such as for an index out of range."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a GPU has too little memory."""


class SystemFailureError(Error, OSError):
    """The operating system or a device's driver refused."""


class BackwardError(Error, RuntimeError):
    """A backward pass reached a compiled model."""


class CompileWarning(UserWarning):
    """The compiler warned, such as of ops that stay on the CPU."""


class FragmentWarning(UserWarning):
    """torch.compile cut a model into parts, with Python between them."""


#: By the C API's `ingot_code`.
_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidModuleError,
    3: UnsupportedError,
    4: RunError,
    5: OutOfMemoryError,
    6: SystemFailureError,
}


def for_code(code: int) -> type[Error]:
    """The extension calls this to raise an error of the runtime."""
    return _BY_CODE.get(code, Error)
