class Error(Exception):
    """A fault in a program, its data or the machine. The message is the command line's."""

    __module__ = "tegula"


class UsageError(Error, TypeError):
    """A wrong call: an unknown name or option, or a missing argument."""

    __module__ = "tegula"
