class MindError(Exception):
    """The base of this package's exceptions."""


class CompileError(MindError):
    """``mindc`` is missing or refused the program. The message is the compiler's."""


class ShapeError(MindError, ValueError):
    """An argument's shape does not fit its parameter."""


class RunError(MindError):
    """The program stopped. ``code`` is the error's number, such as 6001."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return f"E{self.code}: {self.args[1]}"
