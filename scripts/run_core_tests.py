"""Run the core's tests in a copy of the project from which all around the core is removed.

Further arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
AROUND_THE_CORE = ("readers", "extras", "jobs", "cli", "api.py")
OTHER_TESTS = ("compatibility", "docs", "scripts", "released")


def main() -> None:
    """Exit with pytest's status."""
    with TemporaryDirectory() as folder:
        left_out = shutil.ignore_patterns(*AROUND_THE_CORE, *OTHER_TESTS, "__pycache__")
        for name in ("seq2seq", "configs", "data", "tests"):
            shutil.copytree(ROOT / name, Path(folder, name), ignore=left_out)
        shutil.copy(ROOT / "pyproject.toml", folder)
        command = [sys.executable, "-m", "pytest", *sys.argv[1:]]
        sys.exit(subprocess.call(command, cwd=folder, env=os.environ | {"PYTHONPATH": folder}))


if __name__ == "__main__":
    main()
