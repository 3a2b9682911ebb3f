"""main.py COUNTS: runs this folder's tests, and writes how many passed, failed and were skipped to the file COUNTS."""

import sys
import unittest
from pathlib import Path


def main() -> None:
    suite = unittest.defaultTestLoader.discover(str(Path(__file__).parent))
    total = suite.countTestCases()
    result = unittest.TextTestRunner().run(suite)
    # A subtest's id is that of its test, a space and more.
    failed = len({test.id().split()[0] for test, _ in result.failures + result.errors})
    skipped = len(result.skipped)
    for _, reason in result.skipped:
        print(f"{__file__}: Skipped\n{reason}")
    Path(sys.argv[1]).write_text(f"{total - failed - skipped} {failed} {skipped}\n")


if __name__ == "__main__":
    main()
