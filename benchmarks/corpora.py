"""Where the public corpora are. They are not part of the project."""

import os
from pathlib import Path

CORPORA = Path(os.environ.get("FILTERD_CORPORA", Path(__file__).parents[2] / "shared" / "data"))
