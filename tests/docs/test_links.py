"""Every relative link, anchor and repository path in the manual leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / folder / "README.md" for folder in (".", "examples", "benchmarks")),
    *sorted((ROOT / "docs").glob("*.md")),
]

_FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
_INLINE = re.compile(r"`[^`\n]+`")
_PATH = re.compile(r"(?<![\w./:$-])[\w.-]+/[\w./-]*")
_FOLDERS = {".ci", "benchmarks", "deploy", "docs", "examples", "filterd", "profiles", "tests"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors_of(page):
    """Return the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", _FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = _INLINE.sub("", _FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def missing_paths(page):
    """Look at the paths in code, and at the modules that `python -m` runs.

    A path is the repository's if it starts with one of its folders. So is a Python file, and a folder that stands alone
    in backticks; those may also be named from within the package. A file that the page itself writes need not exist.
    """
    text = page.read_text()
    spans = _INLINE.findall(_FENCED.sub("", text))
    code = "\n".join(_FENCED.findall(text) + spans)
    written = set(re.findall(r"cat > (\S+)", code))
    for path in sorted(set(_PATH.findall(code)) - written):
        if path.partition("/")[0] in _FOLDERS:
            exists = (ROOT / path).exists()
        elif path.endswith(".py") or (path.endswith("/") and f"`{path}`" in spans):
            exists = any((ROOT / "filterd").rglob(path.rstrip("/")))
        else:
            continue
        if not exists:
            yield path
    for module in re.findall(r"python -m ((?:benchmarks|tests)\.[\w.]+)", code):
        if not any((ROOT / (module.replace(".", "/") + ending)).exists() for ending in (".py", "/__main__.py")):
            yield module


@each_page
def test_links_and_anchors_exist(page):
    assert list(broken_links(page)) == []


@each_page
def test_repository_paths_exist(page):
    assert list(missing_paths(page)) == []


def test_what_leads_nowhere_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# For `run`\n[a](#for-run) [b](page.md#gone) [`c`](gone.md) [d](https://example.org/)\n"
        "`tests/docs` `tests/gone.py` `gone/` `gone/file.py` `python -m benchmarks.gone` `desk/mine.toml`\n"
    )
    assert list(broken_links(page)) == ["page.md#gone", "gone.md"]
    assert list(missing_paths(page)) == ["gone/", "gone/file.py", "tests/gone.py", "benchmarks.gone"]
