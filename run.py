"""Set up CAMSE in .venv beside this file, and run it.

python run.py              open the page
python run.py test         run the tests
python run.py COMMAND ...  any `camse` command
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
FAISS_GPU = "faiss-gpu>=1.13,<2"


def has_nvidia_card() -> bool:
    if sys.platform != "linux" or not shutil.which("nvidia-smi"):
        return False
    return b"GPU" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout


def requirements(path: Path, *, gpu: bool) -> list[str]:
    lines = [line for line in path.read_text("utf-8").splitlines() if line and line[0] != "#"]
    return [FAISS_GPU if gpu and line.startswith("faiss-cpu") else line for line in lines]


def pip(*words: str) -> None:
    if subprocess.call([str(PYTHON), "-m", "pip", "--disable-pip-version-check", *words]):
        sys.exit(
            "Installing failed: check the network and the free disk space, and run this again."
        )


def install(name: str, wanted: list[str]) -> None:
    """Run pip, unless exactly these were installed last time. Later starts need no network."""
    stamp = VENV / f"{name}.installed"
    if stamp.exists() and stamp.read_text("utf-8").splitlines() == wanted:
        return
    if name == "camse" and stamp.exists():  # the two FAISS builds share a folder: never both
        pip("uninstall", "--quiet", "--yes", "faiss-cpu", "faiss-gpu")
    pip("install", *wanted)
    stamp.write_text("\n".join(wanted), "utf-8")


def main(words: list[str]) -> int:
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        sys.exit("CAMSE needs Python 3.11, 3.12 or 3.13: run this file with one of them.")
    if not (PYTHON.exists() and (VENV / "camse.installed").exists()):
        venv.create(VENV, with_pip=True, clear=True, symlinks=os.name != "nt")
    install("camse", requirements(ROOT / "requirements.txt", gpu=has_nvidia_card()))
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    if words[:1] == ["test"]:
        install("tests", requirements(ROOT / "tests" / "requirements.txt", gpu=False))
        return subprocess.call([str(PYTHON), "-m", "pytest", *words[1:]], cwd=ROOT, env=environment)
    # -P keeps a folder called app or model in the working directory from shadowing ours.
    return subprocess.call([str(PYTHON), "-P", "-m", "app", *words], env=environment)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
