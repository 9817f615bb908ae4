"""The conversation of `filterd teach`: a document with its evidence marked, and one key in reply."""

from __future__ import annotations

import re
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from filterd.cli.model_notes import as_share
from filterd.cli.tables import one_line
from filterd.cli.terminal import printable
from filterd.documents.links import link_of
from filterd.engine.explain.explanation import Explainer

if TYPE_CHECKING:
    from filterd.core.records import Document
    from filterd.engine.engine import Engine
    from filterd.engine.explain.highlights import Highlight
    from filterd.engine.teaching import Teacher

_KEYS = b"ynsuq"
_CONTROL_D = b"\x04"
_PROMPT = "[y]es  [n]o  [s]kip  [u]ndo  [q]uit "
_LAST_KEYS = b"k\nuq"
_LAST_PROMPT = "That was the last question.  [k]eep the answers  [u]ndo the last "
_USE_DOCUMENTS = "give recent documents with --documents"
_TITLES_AFTER_AN_ANSWER = 3
_TITLES_AT_THE_END = 10
_WIDEST = 100
_LEAD_CHARACTERS = 360
_PASSAGE_CHARACTERS = 200  # further down, where the evidence is
_TITLE_CHARACTERS = 200
_LONGEST_WORD = 25


def ask(engine: Engine, name: str, teacher: Teacher, questions: int, *, of_background: bool) -> bool:
    """Ask until there are so many answers, or no questions. Return False if the person quits."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _WIDEST)
    settings, pool = engine.profile(name).settings, teacher.pool
    whole = "the background" if of_background else "the documents"
    console.print(
        Text.assemble(
            "\n", (one_line(name), "bold"), "  ", one_line(settings.description or ", ".join(settings.keywords))[:300]
        )
    )
    console.print(f"It would deliver {as_share(first_share := teacher.share(), pool.read, whole)}.")
    if len(pool.documents) < pool.read:
        console.print(f"Only the {len(pool.documents):,} that score best are counted and asked about.")
    if of_background and not first_share:
        console.print(f"If its story is newer than the background, quit and {_USE_DOCUMENTS}.")
    key = ""
    while key != "q":
        if teacher.answered < questions and (document := teacher.question()) is not None:
            _show_question(console, engine, name, document, f"{teacher.answered + 1} of {questions}")
            console.print(_PROMPT, end="")
            _act(console, teacher, key := _next_key(_KEYS))
        elif sys.stdin.isatty() and teacher.no_longer_delivered():  # the last answer can be undone like any other
            console.print(_LAST_PROMPT, end="")
            if (key := _next_key(_LAST_KEYS)) != "u":
                break
            _act(console, teacher, key)
        else:
            break
    console.print()
    if teacher.answered < questions and teacher.question() is None:
        advice = _USE_DOCUMENTS if of_background else "give other documents with --documents"
        console.print(f"There are no more documents worth asking about. To go on, {advice}.")
    now = as_share(teacher.share(), pool.read, whole)
    console.print(f"{one_line(name)} would now deliver {now}; at the start, {first_share:.2%}.")
    _show_losses(console, teacher, _TITLES_AT_THE_END)
    return key != "q"


def _act(console: Console, teacher: Teacher, key: str) -> None:
    if key == "s":
        teacher.answer(None)
        console.print("skipped")
    elif key == "u":
        console.print("undone" if teacher.undo() else "nothing to undo")
        _show_losses(console, teacher, _TITLES_AFTER_AN_ANSWER)
    elif key in "yn":
        before = teacher.share()
        teacher.answer(key == "y")
        console.print(f"{'yes' if key == 'y' else 'no'}: would deliver {before:.2%} -> {teacher.share():.2%}")
        _show_losses(console, teacher, _TITLES_AFTER_AN_ANSWER)


def _show_losses(console: Console, teacher: Teacher, titles: int) -> None:
    if lost := teacher.no_longer_delivered():
        such_as = ", such as" if len(lost) > titles else ""
        console.print(f"It no longer delivers {len(lost):,} that it did at the start{such_as}:", style="yellow")
        for document in lost[:titles]:
            title = one_line((document.title or document.text)[:_TITLE_CHARACTERS])
            console.print(f"  - {title}", no_wrap=True, overflow="ellipsis")


def _show_question(console: Console, engine: Engine, name: str, document: Document, number: str) -> None:
    console.print()
    console.print(
        Text.assemble((number, "bold"), f"  Is this for {one_line(name)}?  ", (f"[{one_line(document.id)}]", "dim"))
    )
    _show(console, document, Explainer(engine, name).explain(document).highlights)
    date = f"{document.timestamp:%Y-%m-%d %H:%M} UTC" if document.timestamp else None
    if facts := "  ".join(filter(None, (date, link_of(document.meta)))):
        console.print(f"  {printable(facts)}", style="dim", soft_wrap=True)


@contextmanager
def single_keys() -> Iterator[None]:
    """Have a terminal pass on each key at once, without showing it, and keep those that are typed ahead."""
    if not sys.stdin.isatty():
        yield
        return
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield
    finally:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _next_key(keys: bytes) -> str:
    """Other keys are passed over. The end of the input quits."""
    while (key := sys.stdin.buffer.read(1).lower()) not in (b"", _CONTROL_D):
        if key in keys:
            return key.decode()
    return "q"


def _show(console: Console, document: Document, highlights: list[Highlight]) -> None:
    in_title, in_text = ([one for one in highlights if one.field == field] for field in ("title", "text"))
    marks = ("", "") if console.is_terminal and not console.no_color else ("*", "*")
    text = _marked(document.text, 0, _LEAD_CHARACTERS, in_text, marks)
    later = [one.start for one in in_text if one.start > _LEAD_CHARACTERS][:500]
    if later:
        densest = max(
            later, key=lambda start: sum(0 <= other - start < _PASSAGE_CHARACTERS * 3 // 4 for other in later)
        )
        start = max(densest - _PASSAGE_CHARACTERS // 4, _LEAD_CHARACTERS)
        text.append_text(_marked(document.text, start, start + _PASSAGE_CHARACTERS, in_text, marks))
    title = _marked(document.title, 0, _TITLE_CHARACTERS, in_title, marks)
    title.stylize("bold")
    for part in filter(None, (title, text)):
        console.print(Padding(part, (0, 0, 0, 2), expand=False))


def _marked(whole: str, start: int, end: int, highlights: list[Highlight], marks: tuple[str, str]) -> Text:
    """Return a stretch of a text on one line, with its highlights, which come in order."""
    start, end = _word_start(whole, start), _word_start(whole, end)
    text, at = Text(), start
    for one in highlights:
        if at <= one.start < end:
            text.append(_flowing(whole[at : one.start]))
            text.append(_flowing(whole[one.start : one.end]).join(marks), "reverse")
            at = one.end
    text.append(_flowing(whole[at:end]) + ("... " if max(at, end) < len(whole) else ""))
    return text


def _word_start(whole: str, at: int) -> int:
    """Move back to the start of a word, unless that is far, as in a script without spaces."""
    space = whole.rfind(" ", max(at - _LONGEST_WORD, 0), at)
    return space + 1 if space >= 0 and at < len(whole) else at


def _flowing(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))
