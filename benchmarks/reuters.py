"""Lay out Reuters-21578 as the corpora `reuters` and `reuters-narrow`, from its public SGML files.

python -m benchmarks.reuters reuters21578.tar.gz    or the folder that it was unpacked into

The SGML is read here and not by filterd, so that a change to filterd's readers cannot change the corpus that it is
measured on. benchmarks/README.md says where to get the files, and describes the layout.
"""

import argparse
import gzip
import html
import json
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.corpora import CORPORA, EXAMPLES_A_TOPIC

STORIES = 21_578

# A narrow topic is a subject in a place. These are a choice from the pairs that have enough stories.
NARROW_TOPICS = {
    "acq": ("australia", "france", "italy", "west-germany"),
    "coffee": ("brazil",),
    "corn": ("argentina", "ussr"),
    "cpi": ("france",),
    "crude": ("canada", "iraq", "norway", "uae", "venezuela"),
    "dlr": ("west-germany",),
    "gnp": ("west-germany",),
    "grain": ("canada", "ec", "japan"),
    "interest": ("australia", "west-germany"),
    "money-fx": ("canada", "japan"),
    "money-supply": ("japan",),
    "oilseed": ("argentina", "canada"),
    "ship": ("iraq", "japan"),
    "sugar": ("thailand",),
    "trade": ("canada", "france", "south-korea"),
    "veg-oil": ("ec",),
    "wheat": ("france",),
}

_FILE_NAME = re.compile(r"reut2-\d{3}\.sgm")
_STORY = re.compile(r"<REUTERS ([^>]*)>(.*?)</REUTERS>", re.DOTALL)
_DATE = re.compile(r"\d\d?-[A-Z]{3}-\d{4} +\d\d?:\d\d:\d\d")  # some are followed by debris


class Story(NamedTuple):
    id: str
    timestamp: str | None
    title: str
    text: str
    subjects: list[str]
    places: list[str]
    organisations: list[str]
    split: str | None  # TRAIN or TEST, if the ModApte split uses the story

    def record(self, topics: list[str] | None = None) -> dict[str, Any]:
        fields = {"id": self.id, "timestamp": self.timestamp, "title": self.title, "text": self.text}
        return fields | ({} if topics is None else {"topics": topics}) | {"places": self.places}


def sgml_files(source: Path) -> list[bytes]:
    """Return the contents of the collection's files, in order, from a folder or a tar archive."""
    if source.is_dir():
        files = {path.name: path.read_bytes() for path in source.rglob("*.sgm")}
    else:
        with tarfile.open(source) as archive:
            files = {
                Path(member.name).name: archive.extractfile(member).read() for member in archive if member.isfile()
            }
    return [files[name] for name in sorted(files) if _FILE_NAME.fullmatch(name)]


def stories_in(files: Iterable[bytes]) -> Iterator[Story]:
    timestamp = None
    for file in files:
        # One story has a letter in ISO-8859-1. A checkout on Windows may have changed the ends of lines.
        for start_tag, content in _STORY.findall(file.decode("iso-8859-1").replace("\r\n", "\n")):
            attributes = dict(re.findall(r'(\w+)="([^"]*)"', start_tag))
            # One story's time is garbled. It keeps that of the story before it.
            if date := _DATE.search(_element(content, "DATE")):
                timestamp = datetime.strptime(date[0], "%d-%b-%Y %H:%M:%S").isoformat() + "Z"
            # An unprocessed story has no BODY. Nor has a brief one, whose text is only "Blah blah blah."
            body = _element(content, "TEXT" if '<TEXT TYPE="UNPROC">' in content else "BODY")
            is_in_split = attributes["TOPICS"] == "YES" and attributes["LEWISSPLIT"] in ("TRAIN", "TEST")
            yield Story(
                id=attributes["NEWID"],
                timestamp=timestamp,
                title=_plain(_element(content, "TITLE")),
                text=_plain(body),
                subjects=_labels(content, "TOPICS"),
                places=_labels(content, "PLACES"),
                organisations=_labels(content, "ORGS"),
                split=attributes["LEWISSPLIT"] if is_in_split else None,
            )


def _element(content: str, name: str) -> str:
    found = re.search(rf"<{name}(?: [^>]*)?>(.*?)</{name}>", content, re.DOTALL)
    return found[1] if found else ""


def _labels(content: str, name: str) -> list[str]:
    return re.findall(r"<D>(.*?)</D>", _element(content, name))


def _plain(sgml: str) -> str:
    return html.unescape(sgml).strip()  # this also drops the wire's control codes, such as &#3;


def broad_topics(story: Story) -> list[str]:
    return sorted(set(story.subjects))


def narrow_topics(story: Story) -> list[str]:
    """Reuters lists the European Community among the organisations."""
    return [
        f"{subject}-in-{place}"
        for subject in story.subjects
        for place in story.places + story.organisations
        if place in NARROW_TOPICS.get(subject, ())
    ]


def lay_out(stories: list[Story], corpora: Path) -> None:
    _write_corpus(corpora / "reuters", stories, broad_topics, least_relevant=10)
    _write_corpus(corpora / "reuters-narrow", stories, narrow_topics, least_relevant=5)
    _write_records(corpora / "reuters" / "all.jsonl.gz", (story.record() for story in stories))


def _write_corpus(
    folder: Path, stories: list[Story], topics_of: Callable[[Story], list[str]], least_relevant: int
) -> None:
    """A topic needs a story in each set. An adaptive one needs its seeds, and `least_relevant` test stories."""
    train, test = ([story for story in stories if story.split == split] for split in ("TRAIN", "TEST"))
    in_train, in_test = (Counter(topic for story in part for topic in set(topics_of(story))) for part in (train, test))
    topics = in_train.keys() & in_test.keys()
    adaptive = {topic for topic in topics if in_train[topic] >= EXAMPLES_A_TOPIC and in_test[topic] >= least_relevant}
    labelled = (story.record([topic for topic in topics_of(story) if topic in topics]) for story in train)
    seeds = (
        story.record([topic])
        for topic in sorted(adaptive)
        for story in [story for story in train if topic in topics_of(story)][:EXAMPLES_A_TOPIC]
    )
    relevant = sorted({(topic, story.id) for story in test for topic in topics_of(story)})

    folder.mkdir(parents=True, exist_ok=True)
    _write_records(folder / "train.jsonl.gz", labelled)
    _write_records(folder / "seeds.jsonl.gz", seeds)
    _write_records(folder / "background.jsonl.gz", (story.record() for story in train))
    _write_records(folder / "test.jsonl.gz", (story.record() for story in test))
    for name, judged in (("qrels.txt", topics), ("qrels-adaptive.txt", adaptive)):
        (folder / name).write_text("".join(f"{topic} 0 {doc_id} 1\n" for topic, doc_id in relevant if topic in judged))


def _write_records(path: Path, records: Iterable[dict[str, Any]]) -> None:
    lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.write_bytes(gzip.compress(lines.encode(), compresslevel=6, mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reuters", description=__doc__.partition("\n")[0])
    parser.add_argument("source", type=Path, help="reuters21578.tar.gz, or a folder with its .sgm files")
    parser.add_argument(
        "-o", "--output", type=Path, default=CORPORA, help="the corpora's folder (default: %(default)s)"
    )
    options = parser.parse_args()
    try:
        stories = list(stories_in(sgml_files(options.source)))
        if len(stories) != STORIES:
            parser.error(
                f"{options.source} has {len(stories):,} stories, not {STORIES:,}; "
                "it needs all of reut2-000.sgm to reut2-021.sgm"
            )
        lay_out(stories, options.output)
    except (tarfile.TarError, EOFError):
        parser.error(f"{options.source} is not a whole tar archive; if it is a zip file, unpack it first")
    except OSError as error:
        parser.error(str(error))
    print(f"wrote reuters and reuters-narrow in {options.output}")


if __name__ == "__main__":
    main()
