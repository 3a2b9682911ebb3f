"""The fenced blocks of the manual. docs/development.md says what each kind means."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"(?:^<!-- (?P<note>[^\n]*) -->\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"

    def note(self, key: str) -> str | None:
        """What follows `key` in the comment above the block, or None if that has no such note."""
        for note in self.notes:
            name, _, rest = note.partition(":")
            if name == key:
                return rest.strip()
        return None

    def file_name(self) -> str | None:
        """The name in a first line such as `# heat.teg` or `/* main.c */`."""
        match = re.match(r"(?:#|//|/\*) ([\w/]+\.\w+)(?: \*/)?\n", self.text)
        return match[1] if match else None


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples_of(page: Path) -> list[Block]:
    source = page.read_text(encoding="utf-8")
    return [
        Block(
            page,
            source.count("\n", 0, match.start("language")) + 1,
            match["language"],
            match["text"],
            tuple(match["note"].split("; ")) if match["note"] else (),
        )
        for match in FENCED.finditer(source)
        if match["language"] != "text"
    ]
