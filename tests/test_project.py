import ast
import re
import tomllib
from pathlib import Path

import pytest

import run
from app.translations import phrases

ROOT = Path(__file__).parents[1]
PACKAGES = {"app", "clinical", "db", "model", "neighbors", "benchmarks", "tests"}


def imported(package):
    names = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.split(".")[0] for name in names}


@pytest.mark.parametrize("package", ["clinical", "db", "model", "neighbors"])
def test_imports_run_one_way(package):
    assert imported(package) & PACKAGES <= {package, "clinical"}


def test_clinical_needs_no_torch():
    assert "torch" not in imported("clinical")


def test_requirements_pin_what_the_package_depends_on():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    pinned = run.requirements(ROOT / "requirements.txt", gpu=False)
    assert {re.split("[=<>]", line)[0] for line in project["dependencies"]} == {
        line.split("==")[0] for line in pinned
    }


def test_the_launcher_puts_faiss_gpu_in_place_of_faiss_cpu():
    wanted = run.requirements(ROOT / "requirements.txt", gpu=True)
    assert [line for line in wanted if "faiss" in line] == [run.FAISS_GPU]


def test_every_phrase_is_in_both_languages_with_the_same_blanks():
    for key, texts in phrases().items():
        assert set(re.findall(r"{\w+}", texts["zh"])) == set(re.findall(r"{\w+}", texts["en"])), key
