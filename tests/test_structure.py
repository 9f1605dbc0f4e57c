"""Dependencies point one way: between C files, between the folders of server/, and between Python modules."""

import ast
import json
import re
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

from harness import BIN, ROOT

C_ROOTS = [ROOT / folder for folder in ("server", "kernels", "proto", "client/c", "client/c/include", "client/cli")]
PYTHON_ROOT = ROOT / "client" / "python"

# A graph is {node: {node that it depends on: an example of why}}.


def shortest_circle(graph, start):
    paths, seen = [[start]], set()
    for path in paths:
        for successor in graph.get(path[-1], ()):
            if successor == start and len(path) > 1:
                return path
            if successor not in seen and successor != start:
                seen.add(successor)
                paths.append([*path, successor])
    return None


def circles(graph):
    """Describes circles, the shortest first. One that shares a step with an earlier one is left out."""
    reported, descriptions = set(), []
    for circle in sorted(filter(None, (shortest_circle(graph, node) for node in sorted(graph))), key=len):
        steps = list(zip(circle, circle[1:] + circle[:1], strict=True))
        if reported.isdisjoint(steps):
            reported.update(steps)
            descriptions.append("\n".join(f"{a} -> {b} ({graph[a][b]})" for a, b in steps))
    return descriptions


def assert_one_way(graph):
    assert any(graph.values()), "no dependency was found at all"
    report = "\n\n".join(circles(graph))
    if report:
        raise AssertionError(f"circles:\n{report}")


def include_graph():
    graph = defaultdict(dict)
    for path in {path for root in C_ROOTS for path in root.rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh")}:
        for name in re.findall(r'^#\s*include "(.+)"', path.read_text(), re.MULTILINE):
            header = next((root / name for root in (path.parent, *C_ROOTS, ROOT) if (root / name).is_file()), None)
            if header:
                graph[path.relative_to(ROOT)][header.resolve().relative_to(ROOT)] = "includes"
    return graph


def folder_graph(files):
    """Between the folders directly under server/."""
    graph = defaultdict(dict)
    for path, headers in files.items():
        for header in headers:
            if all(file.parts[0] == "server" and len(file.parts) > 2 for file in (path, header)):
                graph[path.parts[1]][header.parts[1]] = f"{path} includes {header}"
    return graph


def object_files(folders):
    """{object file: source} for the C files in these folders."""
    objects = {}
    for entry in json.loads((BIN.parent / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        output = words[words.index("-o") + 1]
        if any(source.is_relative_to(ROOT / folder) for folder in folders) and "tests" not in Path(output).parts:
            objects[str(Path(entry["directory"]) / output)] = source.relative_to(ROOT)
    return objects


def call_graph(folders):
    """From the symbols of the object files. Only functions count, since tables of data are how layers call upwards."""
    objects = object_files(folders)
    assert all(Path(file).exists() for file in objects), "build every target first"
    listing = subprocess.run(["nm", "-APg", *objects], stdout=subprocess.PIPE, text=True, check=True).stdout
    symbols = [(objects[file], *rest.split()[:2]) for file, rest in (line.split(": ") for line in listing.splitlines())]
    defined_in = {name: source for source, name, kind in symbols if kind == "T"}
    graph = defaultdict(dict)
    for source, name, kind in symbols:
        if kind == "U" and name in defined_in:
            graph[source][defined_in[name]] = name
    return graph


def import_graph(root):
    """Imports inside functions, and those that are only for type checkers, count too."""
    paths = {".".join(path.relative_to(root).with_suffix("").parts): path for path in root.rglob("*.py")}
    modules = {name.removesuffix(".__init__") for name in paths}
    graph = defaultdict(dict)
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            targets = []
            if isinstance(node, ast.Import):
                targets = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = ".".join(name.split(".")[: -node.level] + ([node.module] if node.module else []))
                targets = [full if (full := f"{base}.{alias.name}") in modules else base for alias in node.names]
            for target in modules.intersection(targets):
                graph[name.removesuffix(".__init__")][target] = f"line {node.lineno}"
    return graph


def test_no_file_includes_itself_through_others():
    assert_one_way(include_graph())


def test_includes_between_the_servers_folders_point_one_way():
    assert_one_way(folder_graph(include_graph()))


def test_calls_between_the_daemons_files_point_one_way():
    assert_one_way(call_graph(["server", "proto"]))


def test_calls_between_the_clients_files_point_one_way():
    assert_one_way(call_graph(["client", "proto"]))


def test_python_imports_point_one_way():
    assert_one_way(import_graph(PYTHON_ROOT))


def test_a_circle_is_found(tmp_path):
    (tmp_path / "p").mkdir()
    sources = {"__init__": "from .a import f", "a": "from . import b", "b": "def g():\n import p", "c": "import p.a"}
    for name, text in sources.items():
        (tmp_path / "p" / f"{name}.py").write_text(text)
    assert circles(import_graph(tmp_path)) == ["p -> p.a (line 1)\np.a -> p.b (line 1)\np.b -> p (line 2)"]
