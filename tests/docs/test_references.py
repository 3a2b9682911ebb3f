"""The manual's links lead somewhere, and its references leave nothing out."""

import os
import re
import subprocess

import pytest
from blocks import FENCED, ROOT, pages


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links_of(page):
    text = re.sub(r"`[^`\n]*`", "", prose_of(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def help_of(*command):
    tegula = os.environ["TEGULA_BUILD"] + "/bin/tegula"
    return subprocess.run([tegula, *command, "--help"], capture_output=True, text=True, check=True).stdout


def test_links_lead_somewhere():
    broken = []
    for page in pages():
        for link in links_of(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *others = pages()
    assert {f"docs/{page.name}" for page in others} - set(links_of(readme)) == set()


@pytest.mark.parametrize("command", ["run", "explain", "bench", "compile", "check", "devices", "calibrate"])
def test_every_option_is_in_the_reference(command):
    options = set(re.findall(r"--[a-z][a-z-]*", help_of(command)))
    assert "--json" in options
    assert options - set(re.findall(r"--[a-z][a-z-]*", (ROOT / "docs/commands.md").read_text())) == set()


@pytest.mark.parametrize("module", sorted(path.stem for path in ROOT.glob("stdlib/*.teg")))
def test_every_standard_function_is_in_the_reference(module):
    functions = set(re.findall(r"^fn ([a-z]\w*)", (ROOT / f"stdlib/{module}.teg").read_text(), re.MULTILINE))
    words = set(re.findall(r"\w+", (ROOT / f"docs/{module}.md").read_text()))
    assert functions
    # The pages describe these twins once for all.
    assert {name for name in functions - words if re.sub("(3d|_rows|_columns)$", "", name) not in words} == set()
