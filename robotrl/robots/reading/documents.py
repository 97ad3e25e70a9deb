"""XML as people save it, parsed within limits."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from robotrl.errors import InputError
from robotrl.files import read_bytes

MAX_XML_BYTES = 16 * 1024 * 1024
MAX_XML_DEPTH = 128
MAX_XML_ELEMENTS = 100_000
MAX_XML_FILES = 500

# ROS and MuJoCo allow these anywhere, and anything in them, so files have them where XML does not.
ASIDES = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)", re.DOTALL)
DECLARED_ENCODING = re.compile(rb"<\?xml[^>]{0,100}encoding\s*=\s*[\"']([\w-]+)")


class NotXml(InputError):
    """As opposed to XML that is past a limit."""


@dataclass
class Documents:
    """Reads a file and those that it includes, which share one set of limits."""

    size: int = 0
    elements: int = 0
    files: int = 0

    def read(self, path: Path) -> Element:
        content = read_bytes(path, MAX_XML_BYTES)
        self.size += len(content)
        self.files += 1
        if self.size > MAX_XML_BYTES:
            raise InputError(f"{path}: with what is included, the robot is past the limit of {MAX_XML_BYTES:,} bytes")
        if self.files > MAX_XML_FILES:
            raise InputError(f"{path}: the robot includes more than the limit of {MAX_XML_FILES} files")
        return self.parse(content, path)

    def parse(self, content: bytes, path: Path) -> Element:
        """Prefixes stay part of the names, since Gazebo's tags often leave theirs undeclared."""
        parser, builder, depth = expat.ParserCreate(), TreeBuilder(), 0

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal depth
            depth += 1
            self.elements += 1
            if depth > MAX_XML_DEPTH:
                raise InputError(f"{path} is nested deeper than the limit of {MAX_XML_DEPTH} levels")
            if self.elements > MAX_XML_ELEMENTS:
                raise InputError(f"{path}: the robot has more than the limit of {MAX_XML_ELEMENTS:,} elements")
            builder.start(tag, attributes)

        def end(tag: str) -> None:
            nonlocal depth
            depth -= 1
            builder.end(tag)

        def doctype(name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
            if has_definitions:
                raise InputError(f"{path} has a DOCTYPE with definitions; XML entities are not expanded")

        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
        text = ASIDES.sub(lambda aside: "\n" * aside[0].count("\n"), _decoded(content)).rstrip("\0\x1a\ufeff \r\n")
        if not text:
            raise NotXml(f"{path} is empty")
        if (stray := text.find("\ufffd")) >= 0:
            line = text.count("\n", 0, stray) + 1
            raise NotXml(f"{path}, line {line}: not UTF-8 or UTF-16 text, nor in an encoding that it declares")
        try:
            parser.Parse(text, True)
        except expat.ExpatError as error:
            raise NotXml(f"{path}, line {error.lineno}: not XML: {expat.ErrorString(error.code)}") from error
        return builder.close()


def _decoded(content: bytes) -> str:
    """Editors change the encoding and leave the declaration, so that counts only where the bytes are not Unicode."""
    text = content.decode(json.detect_encoding(content), "replace")
    if "\ufffd" in text and (declared := DECLARED_ENCODING.search(content[:4096])):
        try:
            return content.decode(declared[1].decode())
        except (LookupError, ValueError):
            pass
    return text
