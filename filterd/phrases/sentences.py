"""A collection as the miner takes it: sentences of word ids, without punctuation."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.progress import Progress, quiet
from filterd.core.records import Document
from filterd.phrases.mining import Sequences, bounds_of
from filterd.phrases.trie import locate, new_trie, stride_of
from filterd.phrases.vocabulary import WordVocabulary
from filterd.text.tokens import JOINED, NUMBER, SENTENCE_START, WORD, Tokens, tokenise

_INDENT = re.compile(rb"\n(?:\t|  )[\t ]*+(?=(.[\x80-\xbf]*))")
_FEWEST_FIGURES_IN_A_ROW = 3
_FIGURE_BASE = np.uint64(0xD6E8FEB86659FD93)
_ROWS_AT_A_TIME = 1 << 18
_WORK_BETWEEN_REPORTS = 5_000_000


class Sentences(NamedTuple):
    """Sentence `s` is `words[bounds[s]:bounds[s+1]]`. A dropped word is -1, and keeps its place."""

    words: Array  # int32
    bounds: Array  # int64
    documents: Array  # int64, by sentence
    # By word id:
    spellings: list[str]  # as first written, in lower case
    codes: Array  # uint64
    flags: Array  # uint8: the tokeniser's
    frequencies: Array  # int64

    def without(self, codes: Array, *, numbers: bool = False, max_frequency: int | None = None) -> "Sentences":
        """Drop the words with these codes and, if asked, numbers and the words that occur too often."""
        dropped = np.isin(self.codes, codes)
        if numbers:
            dropped |= self.flags & NUMBER > 0
        if max_frequency is not None:
            dropped |= self.frequencies > max_frequency
        return self._replace(words=np.where(np.append(dropped, True)[self.words], np.int32(-1), self.words))


def read_sentences(batches: Iterable[Sequence[Document]], progress: Progress = quiet) -> Sentences:
    """Split documents into sentences. A title is a sentence, and a figure such as 1,234.5 is one word."""
    vocabulary = WordVocabulary()
    spellings: list[str] = []
    word_flags: list[int] = []
    words, lengths, documents = [np.empty(0, np.int32)], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    document_count = 0
    for batch in batches:
        tokens = tokenise(batch)
        firsts, lasts, codes = _words(tokens)
        ids, new = vocabulary.add(codes)
        text = tokens.buffer.tobytes()
        spans = zip(tokens.starts[firsts[new]].tolist(), tokens.ends[lasts[new]].tolist(), strict=True)
        spellings += [text[start:end].decode().lower() for start, end in spans]
        word_flags += tokens.flags[firsts[new]].tolist()

        starts = _sentence_starts(tokens, firsts)
        words.append(ids)
        lengths.append(np.diff(starts, append=len(firsts)))
        documents.append(document_count + (tokens.bounds.searchsorted(firsts[starts], "right") - 1) // 2)
        document_count += len(batch)
        progress("reading documents", document_count, None)
    all_words = np.concatenate(words)
    by_word = spellings, vocabulary.codes, np.array(word_flags, np.uint8), np.bincount(all_words)
    return Sentences(all_words, bounds_of(np.concatenate(lengths)), np.concatenate(documents), *by_word)


def _sentence_starts(tokens: Tokens, firsts: Array) -> Array:
    """Return the words that start a sentence: the tokeniser's, an indented paragraph, or a row of a table.

    Read as one sentence each, two tables of like figures have millions of maximal sequences in common.
    """
    sentence_numbers = np.cumsum(tokens.flags & SENTENCE_START > 0)[firsts]
    starts = np.diff(sentence_numbers, prepend=-1, append=-1) != 0
    offsets = tokens.starts[firsts]

    indents = [line.end() for line in _INDENT.finditer(tokens.buffer.data) if not line[1].decode().islower()]
    starts[offsets.searchsorted(indents)] = True

    line_bounds = np.append(0, offsets.searchsorted(np.flatnonzero(tokens.buffer == ord("\n"))))
    figures = np.diff(bounds_of(tokens.flags[firsts] & NUMBER > 0)[line_bounds])
    is_row = (figures >= _FEWEST_FIGURES_IN_A_ROW) & (2 * figures > np.diff(line_bounds))
    starts[line_bounds[:-1][is_row]] = starts[line_bounds[1:][is_row]] = True
    return np.flatnonzero(starts[:-1])


def _words(tokens: Tokens) -> tuple[Array, Array, Array]:
    """Return each word's first token, last token and code."""
    flags, codes = tokens.flags, tokens.codes
    joined, number = flags & JOINED > 0, flags & NUMBER > 0
    separator = joined & ((codes == ord(",")) | (codes == ord(".")))
    continues = np.zeros(len(flags), np.bool_)
    continues[2:] = number[:-2] & separator[1:-1] & joined[2:] & number[2:]
    starts_word = (flags & WORD > 0) & ~continues
    firsts = np.flatnonzero(starts_word)
    lasts, word_codes = firsts.copy(), codes[firsts]

    later = np.flatnonzero(continues)
    figures = starts_word.cumsum()[later] - 1
    np.maximum.at(lasts, figures, later)
    for part in (later - 1, later):
        np.add.at(word_codes, figures, codes[part] * _FIGURE_BASE ** (part - firsts[figures]).astype(np.uint64))
    return firsts, lasts, word_codes


def occurrences(
    sentences: Sentences, sequences: Sequences, max_gap: int | None, progress: Progress = quiet
) -> Iterator[tuple[Array, Array]]:
    """Yield, a stretch of the collection at a time, the indices of a sentence and of a sequence that is in it."""
    trie, stride = new_trie(sequences.words, sequences.bounds), stride_of(max_gap)
    pairs = np.empty((len(trie.hits) + _ROWS_AT_A_TIME, 2), np.int32)
    done, total = 0, len(sentences.documents)
    while done < total:
        done, rows = locate(trie, sentences.words, sentences.bounds, stride, done, pairs, _WORK_BETWEEN_REPORTS)
        yield pairs[:rows, 0].copy(), pairs[:rows, 1].copy()
        progress("finding phrases in sentences", done, total)
