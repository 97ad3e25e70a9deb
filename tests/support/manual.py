"""The project's Markdown pages: their links, anchors and shell commands."""

import re
import shlex
from collections import Counter
from functools import cache

from markdown_it import MarkdownIt

from tests.conftest import ROOT

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "hardware/**/*.md", "policies/*.md", "benchmarks/**/*.md")
    for path in ROOT.glob(pattern)
)
ASSIGNMENT = re.compile(r"\w+=")


@cache
def _tokens(path):
    blocks = MarkdownIt("commonmark").enable("table").parse(path.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def links(path):
    return [token.attrs[name] for token in _tokens(path) for name in ("href", "src") if name in token.attrs]


def anchors(path):
    """As GitHub makes them of the headings."""
    tokens, seen = _tokens(path), Counter()
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(part.content for part in tokens[place + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def commands(path):
    """The words of each command in the shell blocks, with the page's own variables filled in."""
    variables = {}
    for token in _tokens(path):
        if token.type == "fence" and token.info in ("sh", "bash", "shell"):
            for line in token.content.replace("\\\n", " ").splitlines():
                line = re.sub(r"\$(\w+)", lambda match: variables.get(match[1], match[0]), line)
                for words in _simple_commands(line):
                    while words and ASSIGNMENT.match(words[0]):
                        name, _, variables[name] = words.pop(0).partition("=")
                    if words:
                        yield words


def _simple_commands(line):
    lexer, found = shlex.shlex(line, posix=True, punctuation_chars="&|;()"), [[]]
    lexer.whitespace_split = True
    for word in lexer:
        if word.strip("&|;()"):
            found[-1].append(word)
        else:
            found.append([])
    return found


def robotrl_lines(path):
    """The arguments of each `robotrl` command, also where torchrun or Python starts it."""
    for words in commands(path):
        if words[0].rpartition("/")[2] == "robotrl":
            yield words[1:]
        elif "-m" in words and words[words.index("-m") + 1] == "robotrl":
            yield [word for word in words[words.index("-m") + 2 :] if word != "$@"]
