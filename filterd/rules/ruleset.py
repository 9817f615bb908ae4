"""Many rules, run together over batches of documents."""

from collections.abc import Sequence

import numpy as np

from filterd.core.columns import Column, objects
from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.rules.compiler import Compiler
from filterd.rules.evaluation import RuleInput, evaluate, make_scratch
from filterd.rules.keys import MOST_KEYS_A_WORD, OCCURRENCE
from filterd.rules.metadata import Metadata
from filterd.rules.spans import Highlight, highlights
from filterd.rules.syntax import parse_rule
from filterd.rules.terms import alphabet_for
from filterd.rules.tree import Node
from filterd.text.tokens import Tokens

MOST_NAMED_TERMS = 10

_NO_HITS = np.empty((0, MOST_NAMED_TERMS), np.int32)
_PAIRS_A_CALL = 1 << 14
_MOST_OCCURRENCES = 1 << 19  # of keys at a time; a document that has more is read twice


class RuleSet:
    """Rules, numbered in the order given. No rule holds on an empty document. Not thread-safe.

    >>> from filterd.text.tokens import tokenise
    >>> documents = [Document("1", text="Ferry strike ends"), Document("2", text="Exporters gain")]
    >>> RuleSet(["export*", "ferry AND NOT bus"]).matches(documents, tokenise(documents))
    (array([0, 1]), array([1, 0]))
    """

    def __init__(self, rules: Sequence[str], variants: Sequence[bool] | None = None) -> None:
        """`variants` says which rules find their terms' other written forms. By default all do."""
        self.rules, self._variants = list(rules), [True] * len(rules) if variants is None else variants
        compiled = Compiler(map(self._tree, range(len(rules))))
        self._program = compiled.program
        self._labels = objects(compiled.labels)
        self._metadata = Metadata(compiled.fields)
        self.reads_metadata = self._metadata.is_wanted
        self._scratch = make_scratch(self._program)
        self._pairs = np.empty((2, len(rules) + _PAIRS_A_CALL), np.int64)

    def matches(self, documents: Sequence[Document], tokens: Tokens, *, indexed: bool = True) -> tuple[Array, Array]:
        """Return the documents and rules of the pairs that hold, sorted by document and then by rule.

        Without `indexed`, every rule is evaluated on every document, to the same result.
        """
        if not indexed or not self.rules:
            every = np.indices((len(documents), len(self.rules)), np.int64).reshape(2, -1)
            found = every[:, self.holds(documents, tokens, every[0], every[1])]
            return found[0].copy(), found[1].copy()
        return self.leading_matches(documents, tokens, len(documents) * len(self.rules) + 1)[1]

    def leading_matches(
        self, documents: Sequence[Document], tokens: Tokens, enough: int
    ) -> tuple[int, tuple[Array, Array]]:
        """Like `matches`, but stop soon after `enough` pairs. Return first the number of documents that were tried."""
        batch = self._batch(documents, tokens)
        verdicts = np.empty(self._pairs.shape[1], np.bool_)
        parts = [np.empty(0, np.int64)]
        done = found = 0
        while done < len(documents) and found < enough:
            done, count = evaluate(self._program, self._scratch, batch, True, done, self._pairs, verdicts, _NO_HITS)
            parts.append(self._pairs[0, :count] << 32 | self._pairs[1, :count])
            found += count
        packed = np.sort(np.concatenate(parts))
        return done, (packed >> 32, packed & 0xFFFFFFFF)

    def holds(
        self, documents: Sequence[Document], tokens: Tokens, document_indices: Array, rule_indices: Array
    ) -> Array:
        """Return whether each given rule holds on its document. Pairs sorted by document cost least."""
        return self._evaluate(documents, tokens, np.array([document_indices, rule_indices], np.int64), _NO_HITS)

    def terms_that_hit(
        self, documents: Sequence[Document], tokens: Tokens, document_indices: Array, rule_indices: Array
    ) -> Column:
        """Return the first few terms, as the rule has them, that make each given rule hold on its document."""
        hits = np.full((len(rule_indices), MOST_NAMED_TERMS), -1, np.int32)
        self._evaluate(documents, tokens, np.array([document_indices, rule_indices], np.int64), hits)
        return Column(self._labels, hits)

    def _evaluate(self, documents: Sequence[Document], tokens: Tokens, pairs: Array, hits: Array) -> Array:
        verdicts = np.zeros(pairs.shape[1], np.bool_)
        if len(verdicts):
            if pairs.min() < 0 or pairs[0].max() >= len(documents) or pairs[1].max() >= len(self.rules):
                raise IndexError("no such document or rule")
            evaluate(self._program, self._scratch, self._batch(documents, tokens), False, 0, pairs, verdicts, hits)
        return verdicts

    def highlights(self, document: Document, rule_index: int) -> list[Highlight]:
        """Return the field, start and end, in characters, of the words that make a rule hold; none if it fails."""
        return highlights(document, self._tree(rule_index))

    def _tree(self, number: int) -> Node:
        return parse_rule(self.rules[number], check_sense=False, variants=self._variants[number])

    def _batch(self, documents: Sequence[Document], tokens: Tokens) -> RuleInput:
        values = self._metadata.values(documents)
        sizes = np.diff(tokens.bounds[::2]) + np.diff(values.tokens.bounds[2 * values.bounds] + values.bounds)
        keys_a_token = MOST_KEYS_A_WORD + len(self._program.keys.prefix_lengths)
        room = min(int(sizes.max(initial=0)) * keys_a_token, _MOST_OCCURRENCES)
        occurrences = np.empty(max(room, keys_a_token), OCCURRENCE)
        return RuleInput(tokens, values, alphabet_for(tokens, values.tokens), occurrences)
