"""The process that expands a xacro file: `xacro` with our files, our packages and a stricter evaluator."""

import ast
import contextlib
import io
import json
import re
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.etree.ElementTree import Element

import xacro
from xacro import substitution_args

from robotrl.errors import InputError
from robotrl.robots.reading.documents import MAX_XML_BYTES, Documents
from robotrl.robots.reading.paths import Finder

MAX_XACRO_MEMORY = 1024**3
PLAIN_DATA = (str, int, float, complex, list, tuple, dict, set, frozenset)
FIELD_ACCESS = re.compile(r"\{[^{}:!]*[.\[]")


def main() -> None:
    request = json.load(sys.stdin)
    limits = {resource.RLIMIT_CPU: request["seconds"], resource.RLIMIT_AS: MAX_XACRO_MEMORY, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # already lower; and macOS has no limit of memory
            resource.setrlimit(kind, (limit, limit))
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            answer = _expand(Path(request["path"]), request["arguments"], request["package_paths"])
    except Exception as error:  # an expression may raise anything
        answer = {"error": _explained(error)}
    json.dump(answer, sys.stdout)


def _expand(path: Path, arguments: dict[str, str], package_paths: list[Path]) -> dict[str, Any]:
    finder, documents = Finder(path, package_paths), Documents()
    absolute, matching = xacro.abs_filename_spec, xacro.get_include_files

    def find_package(name: str) -> str:
        """A package that is absent matters only if a file is read from it; Gazebo's tags name many."""
        return str(finder.package(name) or f"package://{name}")

    def find_file(name: str) -> str:
        found = finder.file(name, Path(xacro.filestack[-1]).parent)
        if name.startswith("package://"):  # an absent package's file may have the name of the one that includes it
            return str(found) if found and str(found) not in xacro.filestack else name
        return str(found or absolute(name))

    def included(reference: str, symbols: dict[str, Any]) -> Iterator[str]:
        name = find_file(xacro.eval_text(reference, symbols))
        return iter([name]) if Path(name).is_file() else matching(reference, symbols)  # a folder's [ is no pattern

    def parse(_: None, name: str) -> minidom.Document:
        if not Path(name).is_file():
            xacro.filestack.pop()
            advice = "; give the folder that holds its package as a package path" * name.startswith("package://")
            raise xacro.XacroException(f"cannot find the included {name}{advice}", exc=FileNotFoundError(""))
        document = minidom.Document()
        document.appendChild(_dom(documents.read(Path(name)), document))
        return document

    xacro.parse, xacro.abs_filename_spec, xacro.get_include_files = parse, find_file, included
    xacro.safe_eval = substitution_args.eval = evaluate
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find_package
    dict.pop(xacro._global_symbols["python"], "vars")  # which would reach every attribute
    given = _Arguments(arguments)
    text = xacro.process_file(str(path), mappings=given).documentElement.toxml()
    if len(text) > MAX_XML_BYTES:
        raise InputError(f"its macros expand to more than the limit of {MAX_XML_BYTES:,} bytes")
    if unused := sorted(set(arguments) - given.asked):
        raise InputError(f"it has no xacro argument {unused[0]!r}; it has: {', '.join(sorted(given.asked)) or 'none'}")
    return {"xml": text, "notices": finder.notices}


class _Arguments(dict[str, str]):
    """Notes the names that the file asks for, so that a misspelt argument does not pass unseen."""

    def __init__(self, values: dict[str, str]) -> None:
        super().__init__(values)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _dom(element: Element, document: minidom.Document) -> minidom.Element:
    node = document.createElement(element.tag)
    for name, value in element.items():
        node.setAttribute(name, value)
    if element.text and element.text.strip():
        node.appendChild(document.createTextNode(element.text))
    for child in element:
        node.appendChild(_dom(child, document))
    return node


def evaluate(expression: str, symbols: dict[str, Any], local: Any = None) -> Any:
    """xacro's own check misses what is inside a lambda or a comprehension, and from there any code can be run."""
    tree = ast.fix_missing_locations(_Guard().visit(ast.parse(expression.strip(), "<expression>", "eval")))
    symbols.update(__builtins__={"__attribute": _attribute})
    return eval(compile(tree, "<expression>", "eval"), symbols, local)


class _Guard(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id.startswith("__"):
            raise InputError(f"an expression may not use {node.id}")
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Call(ast.Name("__attribute", ast.Load()), [self.visit(node.value), ast.Constant(node.attr)], [])


def _attribute(owner: object, name: str) -> object:
    if name.startswith("_") or not (isinstance(owner, PLAIN_DATA) or owner in PLAIN_DATA):
        raise InputError(f"an expression may not use .{name} of a {type(owner).__name__}")
    if name in ("format", "format_map") and (not isinstance(owner, str) or FIELD_ACCESS.search(owner)):
        raise InputError("a format string may not reach into its arguments")
    return getattr(owner, name)


def _explained(error: BaseException) -> str:
    cause = error
    while isinstance(cause, xacro.XacroException) and cause.exc:
        cause = cause.exc
    if isinstance(cause, RecursionError):
        return "its macros or includes call one another without end, or are nested past Python's limit"
    if isinstance(cause, MemoryError):
        return f"its macros need more than the limit of {MAX_XACRO_MEMORY:,} bytes of memory"
    inside = xacro.filestack[-1] if len(xacro.filestack or ()) > 1 else ""
    message = " ".join(f"{error}{f', in {inside}' if inside else ''}".split())[:500]
    return "".join(filter(str.isprintable, message)) or type(error).__name__
