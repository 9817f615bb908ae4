"""The script, the styles and the icon. The first two are written in parts, and each is served as one file."""

from functools import cache
from importlib.resources import files

MEDIA_TYPES = {"console.js": "text/javascript", "console.css": "text/css", "icon.svg": "image/svg+xml"}

_FOLDERS = {"console.js": "script", "console.css": "style"}


@cache
def content_of(name: str) -> bytes:
    """The part called `base` comes first, as the others build on it."""
    static = files(__package__).joinpath("static")
    if name not in _FOLDERS:
        return static.joinpath(name).read_bytes()
    parts = sorted(
        static.joinpath(_FOLDERS[name]).iterdir(), key=lambda part: (not part.name.startswith("base."), part.name)
    )
    return b"\n".join(part.read_bytes() for part in parts)
