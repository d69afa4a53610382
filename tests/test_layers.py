"""A part of the package imports only from the layers below its own."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import boxgraft

PACKAGE = Path(boxgraft.__file__).parent

LAYERS = [  # from the bottom up
    {"errors", "defaults"},
    {"files", "progress", "text", "devices"},
    {"data", "notebook", "settings"},
    {"drawing", "backbones"},
    {"structures"},
    {"statistics", "evaluation", "output", "tracking"},
    {"heads"},
    {"runtime"},
    {"inference"},
    {"training", "hosts"},
    {"graft"},
    {"papers"},
    {"checkpoint", "export"},
    {"detector"},
    {"__init__"},
    {"protocols", "demo", "studio"},
    {"benchmark"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_parts(path):
    """The parts that a module imports, lazily and for type checking too."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for top, part, *_ in (f"{name}.".split(".") for name in names):
            if top == "boxgraft":
                yield part if part in HEIGHT else "__init__"


def test_every_part_has_a_layer():
    assert {part_of(path) for path in PACKAGE.rglob("*.py")} == set(HEIGHT)


@pytest.mark.parametrize("part", sorted(HEIGHT))
def test_imports_point_down(part):
    upward = [
        f"{path.relative_to(PACKAGE)} imports {other}"
        for path in PACKAGE.rglob("*.py")
        if part_of(path) == part
        for other in imported_parts(path)
        if other != part and HEIGHT[other] >= HEIGHT[part]
    ]
    assert not upward


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        (
            "import boxgraft.cli; boxgraft.cli.run(['--help']); boxgraft.cli.run(['detect', '--help'])",
            "numpy",
        ),
        ("import boxgraft.data, boxgraft.evaluation, boxgraft.output, boxgraft.benchmark", "torch"),
    ],
)
def test_light_parts_stay_light(code, heavy):
    check = f"{code}; import sys; assert {heavy!r} not in sys.modules"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
