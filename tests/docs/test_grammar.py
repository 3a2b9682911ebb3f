"""The editors' grammar, in a TextMate engine."""

import json
import re
import shutil

import pytest
from babi.highlight import Grammars, highlight_line
from blocks import ROOT

EXTENSION = ROOT / "editors/vscode"


@pytest.fixture(scope="module")
def scopes_of(tmp_path_factory):
    [grammar] = json.loads((EXTENSION / "package.json").read_text())["contributes"]["grammars"]
    folder = tmp_path_factory.mktemp("grammars")
    shutil.copy(EXTENSION / grammar["path"], folder / (grammar["scopeName"] + ".json"))
    compiler = Grammars(str(folder)).compiler_for_scope(grammar["scopeName"])

    def scopes(source):
        state, found = compiler.root_state, []
        for line in source.splitlines(keepends=True):
            state, regions = highlight_line(compiler, state, line, first_line=False)
            found += [(line[part.start : part.end].strip(), part.scope[-1].removesuffix(".tegula")) for part in regions]
        return found

    return scopes


@pytest.mark.parametrize(
    ("source", "word", "scope"),
    [
        ("kernel wärme(u: f32[N])", "wärme", "entity.name.function"),
        ("kernel heat(u: f32[N])", "f32", "support.type"),
        ("fn f(edge: border = wrap)", "border", "support.type"),
        ("border wrap on u", "border", "keyword.other"),
        ("border constant(0) on u", "on", "keyword.other"),
        ("for t: 9..0 by -1 {", "by", "keyword.other"),
        ("for t: 1..=4 {", "1", "constant.numeric"),
        ("for t: 1..=4 {", "..=", "keyword.operator"),
        ("x = 1.5e-3 + 0xff", "1.5e-3", "constant.numeric"),
        ("x = 1.5e-3 + 0xff", "0xff", "constant.numeric"),
        ("x = max[i: N](a[i])", "max", "support.function.reduction"),
        ("x = max(a, b)", "max", "support.function.builtin"),
        ("x = linalg.angle(a)", "angle", "entity.name.function.call"),
        ('import "a#b.teg" as f', "a#b.teg", "string.quoted.double"),
        ('import "a.teg" as f', "as", "keyword.control.import"),
        ('assert ok, "open\nlet x = 1', "let", "storage.type"),
        ("x = 1 # for each", "# for each", "comment.line.number-sign"),
    ],
)
def test_scope(scopes_of, source, word, scope):
    assert (word, scope) in scopes_of(source)


def test_words_that_are_not_reserved_can_be_plain_names(scopes_of):
    scopes = {scope for _, scope in scopes_of("border = sum[i] + by * kernel[on] - format + each_2 + u80")}
    assert scopes == {"source", "keyword.operator"}


def test_every_built_in_is_known(scopes_of):
    names = re.findall(r'^    \{"(\w+)", \d,', (ROOT / "src/syntax/builtins.cpp").read_text(), re.MULTILINE)
    assert "sqrt" in names
    assert [name for name in names if (name, "support.function.builtin") not in scopes_of(f"{name}(x)")] == []
