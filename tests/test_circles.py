"""No file of the package imports itself by way of others, not even lazily or for type checking."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import boxgraft


def imports(package):
    """For each module of a package, those of its modules that it imports."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }

    def imported(path):
        folder = ".".join(path.relative_to(package.parent).parent.parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), folder)
                members = (f"{source}.{alias.name}" for alias in node.names)
                yield from (member if member in paths else source for member in members)

    return {module: set(imported(path)) & set(paths) for module, path in paths.items()}


def circle(package):
    try:
        TopologicalSorter(imports(package)).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_the_package_has_no_circle():
    assert not (found := circle(Path(boxgraft.__file__).parent)), " is imported by ".join(found)


def test_a_lazy_circle_is_seen(tmp_path):
    (package := tmp_path / "ring").mkdir()
    (package / "one.py").write_text("from . import other")
    (package / "other.py").write_text("def late():\n    from ring.one import name")
    assert set(circle(package)) == {"ring.one", "ring.other"}
