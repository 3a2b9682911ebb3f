"""The `tegula` command."""

import os
import signal
import sys

from . import _core


def main() -> int:
    # Python ignores these, and the C++ compiler would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    return _core.run_command([b"tegula", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
