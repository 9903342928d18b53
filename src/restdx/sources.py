"""A function's or a module's source, without its comments and docstrings."""

import ast
import dis
import linecache
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, ModuleType
from typing import NamedTuple

_ONE_AT_A_TIME = threading.Lock()  # Python 3.11's parser cannot run in two threads.


class Source(NamedTuple):
    """What defines one function."""

    text: str
    imports: list[str]  # the modules that it imports when it runs


def source_of(code: CodeType) -> Source | None:
    """None if there is none, or if its file no longer holds what was imported."""
    return _source_in(code.co_filename, code)


@lru_cache(maxsize=4096)
def instructions_of(code: CodeType, docstring: str | None) -> str:
    """What some code does, without its docstring or its place in a file."""

    parts = []
    for each in nested(code):
        constants = [
            sorted(map(repr, value)) if isinstance(value, frozenset) else value
            for value in each.co_consts
            if not isinstance(value, CodeType) and (value is None or value is not docstring)
        ]
        parts.append((each.co_code, each.co_exceptiontable, each.co_names, each.co_varnames, constants))
    return repr(parts)


@lru_cache(maxsize=4096)
def imports_in(code: CodeType) -> list[str]:
    """The modules that compiled code may import when it runs, by their full names or from its own package."""
    steps = [step for each in nested(code) for step in dis.get_instructions(each)]
    names = [step.argval for step in steps if step.opname == "IMPORT_NAME"]
    return [*filter(None, names), *(f".{name}" for name in names)]


def nested(code: CodeType) -> Iterator[CodeType]:
    """Some code, and every function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@lru_cache(maxsize=4096)
def _source_in(path: str, code: CodeType) -> Source | None:
    linecache.checkcache(path)
    with _ONE_AT_A_TIME:
        definitions, compiled = _by_first_line("".join(linecache.getlines(path)))
    on_its_line = compiled.get(code.co_firstlineno, [])
    if code not in on_its_line:
        return None
    nodes = definitions[code.co_firstlineno]
    # Two lambdas may share a line, and are told apart by their place on it.
    return Source(f"{on_its_line.index(code)} of {list(map(ast.dump, nodes))}", _imports(nodes))


@lru_cache(maxsize=256)
def _by_first_line(file: str) -> tuple[dict[int, list[ast.AST]], dict[int, list[CodeType]]]:
    """A file's functions, as they are written and as they compile."""
    definitions: dict[int, list[ast.AST]] = defaultdict(list)
    compiled = defaultdict(list)
    try:
        tree = ast.parse(file)
        whole = compile(tree, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}, {}
    for code in nested(whole):
        compiled[code.co_firstlineno].append(code)
    for node in ast.walk(_without_docstrings(tree)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = min([node, *getattr(node, "decorator_list", [])], key=lambda each: each.lineno)
            definitions[first.lineno].append(node)
    return dict(definitions), dict(compiled)


def module_source(module: ModuleType) -> Source | None:
    """A whole file, with every module that it may import; None if it has no file of Python."""
    path = getattr(module, "__file__", None) or ""
    linecache.checkcache(path)
    with _ONE_AT_A_TIME:
        return _whole("".join(linecache.getlines(path))) if path.endswith(".py") else None


@lru_cache(maxsize=256)
def _whole(file: str) -> Source | None:
    try:
        tree = _without_docstrings(ast.parse(file))
    except (SyntaxError, ValueError):
        return None
    return Source(ast.dump(tree), _imports([tree]))


def _without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        documented = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        if isinstance(node, documented) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _imports(nodes: Iterable[ast.AST]) -> list[str]:
    """What follows `from package import` may be a module too."""
    names = []
    for part in (part for node in nodes for part in ast.walk(node)):
        match part:
            case ast.Import():
                names += [alias.name for alias in part.names]
            case ast.ImportFrom():
                package = "." * part.level + (part.module or "")
                names += [package, *(f"{package}{'.' if part.module else ''}{alias.name}" for alias in part.names)]
            case ast.Call(
                func=ast.Name("import_module") | ast.Attribute(attr="import_module"), args=[ast.Constant(str(name))]
            ):
                names.append(name)
    return names
