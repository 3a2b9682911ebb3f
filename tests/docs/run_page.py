"""run_page.py PAGE REPORT: runs a page's examples in order in the current folder, and writes each outcome as JSON."""

import doctest
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path

from blocks import ROOT, Block, examples_of

LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.DONT_ACCEPT_TRUE_FOR_1


class Failure(Exception):
    pass


def shell(script: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def must_pass(script: str, folder: Path | None = None) -> None:
    done = shell(script, folder)
    if done.returncode != 0:
        raise Failure(f"{script}\nended with status {done.returncode}:\n{done.stdout[-4000:]}")


def save(block: Block, default: str) -> str:
    path = Path(block.file_name() or default)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(block.text, encoding="utf-8")
    return str(path)


def run_program(block: Block) -> None:
    must_pass("tegula check " + save(block, "unnamed." + block.language))


def run_console(block: Block) -> None:
    """Each `$ command` must print the lines below it, and must fail exactly if those hold an error."""
    commands = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
    if not commands:
        raise Failure("a console block needs a line that starts with '$ '")
    for command, expected in commands:
        done = shell(command)
        same = doctest.OutputChecker().check_output(expected, done.stdout, LOOSELY)
        if not same or (done.returncode != 0) != ("error: " in expected):
            raise Failure(f"$ {command}\nended with status {done.returncode}, and printed:\n{done.stdout}")


def run_python(block: Block) -> None:
    if block.file_name():
        save(block, "")
    elif block.text.startswith("%%"):
        from IPython.core.interactiveshell import InteractiveShell

        # Earlier blocks imported the package before there was a shell for it to find.
        notebook = InteractiveShell.instance(user_module=sys.modules["__main__"])
        for cell in ("%load_ext tegula", block.text):
            notebook.run_cell(cell).raise_error()
    else:
        code = compile("\n" * block.line + block.text, block.page, "exec")
        exec(code, vars(sys.modules["__main__"]))  # noqa: S102


def run_prompt(block: Block) -> None:
    test = doctest.DocTestParser().get_doctest(block.text, {}, str(block), str(block.page), block.line)
    test.globs = vars(sys.modules["__main__"])
    report: list[str] = []
    if doctest.DocTestRunner(optionflags=LOOSELY).run(test, out=report.append, clear_globs=False).failed:
        raise Failure("".join(report))


def keep_for_later(block: Block) -> None:
    if not block.file_name():
        raise Failure("it needs a first line with its file's name, and a later block that uses the file")
    save(block, "")


RUNNERS: dict[str, Callable[[Block], None]] = {
    "teg": run_program,
    "str": run_program,
    "sh": lambda block: must_pass(block.text),
    "console": run_console,
    "python": run_python,
    "pycon": run_prompt,
    "c": keep_for_later,
    "cpp": keep_for_later,
    "cmake": keep_for_later,
}


def rehearse(block: Block) -> None:
    """All that can be checked of a block that is not run: its syntax, and that its Make targets exist."""
    if block.language == "python":
        compile(block.text, block.page, "exec")
    if block.language == "sh":
        must_pass("bash -n -c " + shlex.quote(block.text))
        for arguments in re.findall(r"^(?:\w+=\S+ )*make\b([^#&\n]*)", block.text, re.MULTILINE):
            must_pass("MAKEFLAGS= make --dry-run" + arguments, ROOT)


def is_at_hand(need: str) -> bool:
    if need == "gpu":
        return bool(json.loads(shell("tegula devices --json").stdout)["cuda"]["devices"])
    return shutil.which(need) is not None or importlib.util.find_spec(need) is not None


def reason_to_skip(block: Block) -> str | None:
    if block.note("slow") is not None and os.environ.get("TEGULA_TEST_SLOW") != "1":
        return "slow; set TEGULA_TEST_SLOW=1"
    missing = [need for need in (block.note("needs") or "").split() if not is_at_hand(need)]
    return "the example needs " + " and ".join(missing) if missing else block.note("not run")


def outcome_of(block: Block) -> tuple[str, str]:
    try:
        if block.language not in RUNNERS:
            raise Failure(f"a block's language must be 'text' or one of {', '.join(RUNNERS)}")
        if reason := reason_to_skip(block):
            rehearse(block)
            return "skipped", reason
        RUNNERS[block.language](block)
    except Failure as failure:
        return "failed", str(failure)
    except Exception:  # noqa: BLE001 (an example may raise anything)
        return "failed", traceback.format_exc()
    return "passed", ""


def main() -> None:
    page, report = map(Path, sys.argv[1:])
    # The examples get a main module of their own, in which multiprocessing and IPython can find their names.
    runner = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    outcomes = {block.line: outcome_of(block) for block in examples_of(page)}
    sys.modules["__main__"] = runner
    report.write_text(json.dumps(outcomes))


if __name__ == "__main__":
    main()
