"""The same documents in every format."""

import csv
import gzip
import json
from collections.abc import Callable
from email.message import EmailMessage
from functools import cache
from html import escape
from pathlib import Path

import fastavro
import msgspec

from benchmarks.builds import Build
from benchmarks.prepared import records, scratch, trained

CORPUS = "ohsumed"

Costs = dict[Build, tuple[float | None, float]]
"""Seconds for a small input as a whole, and for each item of a large one."""


def model_of(build: Build) -> Path:
    return trained(CORPUS, build)


@cache
def documents(count: int) -> list[dict]:
    """Beyond the corpus's size its sentences are turned round, so that few documents are near-duplicates."""
    known = records(CORPUS, "test")
    made = []
    for number in range(count):
        record, turn = known[number % len(known)], number // len(known)
        words = record["text"].split(" ")
        text = " ".join(word for start in range(turn + 1) for word in words[start :: turn + 1])
        made.append({"id": str(number), "title": record["title"], "text": text})
    return made


def _json_lines(path: Path, rows: list[dict]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _paragraphs(path: Path, rows: list[dict]) -> None:
    paragraphs = ("".join(f"<p>{escape(one)}</p>" for one in row["text"].split(". ")) for row in rows)
    _json_lines(path, [row | {"text": text} for row, text in zip(rows, paragraphs, strict=True)])


def _csv(path: Path, rows: list[dict]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _avro(path: Path, rows: list[dict]) -> None:
    with path.open("wb") as file:
        fields = [{"name": key, "type": "string"} for key in rows[0]]
        fastavro.writer(file, {"type": "record", "name": "Document", "fields": fields}, rows)


def _mailbox(path: Path, rows: list[dict]) -> None:
    with path.open("wb") as file:
        for row in rows:
            message = EmailMessage()
            message["Message-ID"], message["From"], message["Subject"] = (
                f"<{row['id']}@a.test>",
                "a@a.test",
                row["title"],
            )
            message.set_content(row["text"])
            file.write(b"From a@a.test Thu Jan  1 00:00:00 2026\n" + message.as_bytes() + b"\n")


def _feed(path: Path, rows: list[dict]) -> None:
    item = "<item><guid>{id}</guid><title>{title}</title><description>{text}</description></item>"
    items = "".join(item.format(**{key: escape(value) for key, value in row.items()}) for row in rows)
    path.write_text(f'<?xml version="1.0"?><rss version="2.0"><channel><title>News</title>{items}</channel></rss>')


def _sgml(path: Path, rows: list[dict]) -> None:
    item = "<DOC>\n<DOCNO>{id}</DOCNO>\n<HEADLINE>{title}</HEADLINE>\n<TEXT>\n{text}\n</TEXT>\n</DOC>\n"
    path.write_text("".join(item.format(**{key: escape(value) for key, value in row.items()}) for row in rows))


def _folder(path: Path, rows: list[dict]) -> None:
    path.mkdir()
    for row in rows:
        (path / f"{row['id']}.txt").write_text(f"{row['title']}\n\n{row['text']}")


WRITERS: dict[str, Callable[[Path, list[dict]], object]] = {
    "plain.jsonl": _json_lines,
    "jsonl.gz": lambda path, rows: path.write_bytes(gzip.compress(msgspec.json.Encoder().encode_lines(rows), 1)),
    "linked.jsonl": lambda path, rows: _json_lines(
        path, [row | {"url": f"https://a.test/{row['id']}"} for row in rows]
    ),
    "nested.jsonl": lambda path, rows: _json_lines(path, [{"op": "c", "before": None, "after": row} for row in rows]),
    "html.jsonl": _paragraphs,
    "json": lambda path, rows: path.write_text(json.dumps(rows, indent=1)),
    "csv": _csv,
    "msgpack": lambda path, rows: path.write_bytes(b"".join(map(msgspec.msgpack.encode, rows))),
    "avro": _avro,
    "mbox": _mailbox,
    "rss": _feed,
    "sgml": _sgml,
    "folder": _folder,
}


def written(kind: str, count: int) -> Path:
    path = scratch(f"{count}.{kind}")
    if not path.exists():
        WRITERS[kind](path, documents(count))
    return path
