"""`filterd phrases`: mine a collection's maximal frequent sequences."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from filterd.cli.reading import FieldOption, Reader, WholePagesOption
from filterd.cli.terminal import printable, say, show_progress

if TYPE_CHECKING:
    from filterd.core.kernel import Array
    from filterd.core.progress import Progress
    from filterd.phrases.mining import Budget, Sequences
    from filterd.phrases.ranked_phrases import RankedPhrase
    from filterd.phrases.sentences import Sentences


class Split(StrEnum):
    kmeans = "kmeans"
    random = "random"


def phrases(
    documents: Annotated[list[Path], Argument(metavar="DOCS...", help="Files or folders; - is standard input.")],
    min_support: Annotated[int, Option(min=1, help="The fewest sentences that must have a phrase.")],
    max_gap: Annotated[int | None, Option(min=0, help="The most words between two of a phrase. Default: any.")] = None,
    max_word_frequency: Annotated[int | None, Option(min=1, help="Drop words that occur more often.")] = None,
    drop_stop_words: Annotated[bool, Option("--drop-stop-words", help="Drop the built-in stop words.")] = False,
    stop_words: Annotated[Path | None, Option(metavar="FILE", help="Drop the words in this file.")] = None,
    drop_numbers: Annotated[bool, Option("--drop-numbers", help="Drop words that start with a digit.")] = False,
    partitions: Annotated[
        int, Option(min=0, max=1000, help="Mine this many parts in parallel; 0 is one for 50,000 sentences.")
    ] = 1,
    split: Annotated[Split, Option(help="How sentences are put into parts.")] = Split.kmeans,
    top: Annotated[int | None, Option(min=0, max=10**12, help="Print only the best phrases.")] = None,
    describe: Annotated[bool, Option("--describe", help="Also count descriptors, pairs and density.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines instead of a table.")] = False,
    max_work: Annotated[int, Option(min=1, help="Give up after this many million steps.")] = 20_000,
    max_memory: Annotated[int, Option(min=1, help="Give up if mining needs more megabytes.")] = 1024,
    field: FieldOption = None,
    whole_pages: WholePagesOption = False,
) -> None:
    """Find the phrases that recur in documents, most significant first."""
    from filterd.phrases.mining import Budget
    from filterd.phrases.ranked_phrases import rank
    from filterd.phrases.sentences import read_sentences

    reader = Reader(field, whole_pages)
    stop_codes = _stop_codes(drop_stop_words, stop_words)
    with show_progress() as progress:
        sentences = read_sentences(reader.batches(documents), progress)
        sentences = sentences.without(stop_codes, numbers=drop_numbers, max_frequency=max_word_frequency)
        budget = Budget(max_work * 1_000_000, max_memory << 20)
        found = _mine(sentences, min_support, max_gap, partitions, split, budget, progress)
        summary = f"{len(found.supports):,} phrases in {len(sentences.documents):,} sentences"
        if describe:
            summary += _description(sentences, found, max_gap, budget, progress)
        ranked = islice(rank(sentences, found, max_gap, progress), top)
    (_print_json if as_json else _print_table)(ranked)
    say(summary)
    reader.finish()


def _stop_codes(built_in: bool, path: Path | None) -> "Array":
    import numpy as np

    from filterd.documents.blocks import read_lines
    from filterd.text.stopwords import stop_codes
    from filterd.text.tokens import tokenise_texts

    lines = [line for _, line in read_lines(path)] if path else []
    listed = tokenise_texts([line for line in lines if not line.lstrip().startswith("#")]).codes
    return np.concatenate((listed, stop_codes())) if built_in else listed


def _mine(
    sentences: "Sentences",
    min_support: int,
    max_gap: int | None,
    count: int,
    split: Split,
    budget: "Budget",
    progress: "Progress",
) -> "Sequences":
    from filterd.phrases.mining import mine
    from filterd.phrases.sweep import SENTENCES_IN_A_PART, mine_sweep

    count = min(count or round(len(sentences.documents) / SENTENCES_IN_A_PART), len(sentences.documents))
    if count <= 1:
        return mine(sentences.words, sentences.bounds, min_support, max_gap, budget=budget, progress=progress)
    from filterd.phrases.partitions import kmeans_parts, random_parts

    parts = random_parts(sentences, count) if split is Split.random else kmeans_parts(sentences, count, 0, progress)
    return mine_sweep(sentences, parts, min_support, max_gap, budget, progress)


def _description(
    sentences: "Sentences", found: "Sequences", max_gap: int | None, budget: "Budget", progress: "Progress"
) -> str:
    from filterd.phrases.description import describe

    measures = describe(sentences, found, max_gap, budget, progress)
    return f"; {measures.descriptors:,} descriptors, {measures.pairs:,} pairs, density {measures.density:.2f}"


def _print_json(ranked: Iterable["RankedPhrase"]) -> None:
    from msgspec.json import encode

    sys.stdout.buffer.writelines(encode(phrase) + b"\n" for phrase in ranked)
    sys.stdout.flush()


def _print_table(ranked: Iterable["RankedPhrase"]) -> None:
    from filterd.phrases.ranked_phrases import as_text

    print(f"{'t':>9} {'support':>8} {'expected':>10} {'pmi':>6}  phrase")
    for row in ranked:
        pmi = "" if row.pmi is None else f"{row.pmi:.2f}"
        print(f"{row.t:9.5f} {row.support:8} {row.expected:10.4g} {pmi:>6}  {printable(as_text(row.phrase))}")
    sys.stdout.flush()


COMMANDS = [phrases]
