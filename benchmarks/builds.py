"""The two builds that are timed side by side: this tree, and the last release."""

import io
import os
import subprocess
import tarfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Build(NamedTuple):
    name: str
    commit: str | None = None

    @property
    def environment(self) -> dict[str, str]:
        """Under this, `python -m filterd` runs the build, with the libraries that are installed here."""
        return os.environ | {"PYTHONPATH": str(_checkout(self.commit) if self.commit else ROOT), "PYTHONSAFEPATH": "1"}


CURRENT, RELEASE = Build("filterd"), Build("release f38ab3e", "f38ab3e")
BUILDS = (CURRENT, RELEASE)


@cache
def _checkout(commit: str) -> Path:
    """It is kept between runs, with its compiled kernels."""
    folder = ROOT / "build" / f"release-{commit}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", commit, "filterd"], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder
