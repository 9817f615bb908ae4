"""Invented news stories, put together from the patterns in `wording.toml`. A seed always gives the same ones."""

import random
import re
import tomllib
from collections import deque
from datetime import UTC, datetime, timedelta
from pathlib import Path

WORDING = tomllib.loads(Path(__file__).with_name("wording.toml").read_text(encoding="utf-8"))
TOPICS = WORDING["topics"]

MIXED_SHARE = 0.08
REPRINTED_SHARE = 0.04

_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")


class Newsroom:
    """Topics come in shuffled rounds, so that none is long in coming. A story's `section` names its main topic."""

    def __init__(self, seed: int = 1) -> None:
        self._random = random.Random(seed)
        self._written = 0
        self._round: list[str] = []
        self._recent: deque[dict] = deque(maxlen=10)

    def archive(self, count: int, span: timedelta, end: datetime) -> list[dict]:
        """Return stories dated over the span before `end`, oldest first."""
        return [self.story(time) for time in sorted(end - self._random.random() * span for _ in range(count))]

    def story(self, time: datetime) -> dict:
        self._written += 1
        if self._recent and self._random.random() < REPRINTED_SHARE:
            content = self._reprint()
        else:
            self._recent.append(content := self._original())
        return {
            "id": f"story-{self._written}",
            "timestamp": time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            **content,
            "url": f"https://news.example/{content['section']}/{self._written}",
            "invented": True,
        }

    def _original(self) -> dict:
        self._round = self._round or self._random.sample(list(TOPICS), len(TOPICS))
        section = self._round.pop()
        topic, choose = TOPICS[section], self._random.choice
        patterns = [choose(topic["headlines"]), choose(topic["leads"])]
        patterns += self._random.sample(topic["details"], self._random.randint(2, 3))
        title, *sentences = self._filled(patterns, topic)
        if self._random.random() < MIXED_SHARE:
            other = TOPICS[choose([name for name in TOPICS if name != section])]
            (lead,) = self._filled([choose(other["leads"])], other)
            sentences.append(lead)
        elif self._random.random() < 0.2:
            sentences += self._filled([choose(WORDING["closings"])], topic)
        return {"title": title, "text": " ".join(sentences), "section": section}

    def _reprint(self) -> dict:
        original = self._random.choice(self._recent)
        (credit,) = self._filled(["({town} {Courier|Gazette|Herald})"], {})
        return original | {"text": f"{original['text']} {credit}"}

    def _filled(self, patterns: list[str], topic: dict) -> list[str]:
        """Return the patterns as sentences that agree on every slot."""
        slots, values = WORDING["slots"] | topic.get("slots", {}), {}

        def fill(pattern: str) -> str:
            while _INNERMOST_BRACES.search(pattern):
                pattern = _INNERMOST_BRACES.sub(lambda braces: value_of(braces[1]), pattern)
            return pattern

        def value_of(inside: str) -> str:
            if "|" in inside:
                return self._random.choice(inside.split("|"))
            if ".." in inside:
                return str(self._random.randint(*map(int, inside.split(".."))))
            if inside not in values:
                values[inside] = fill(self._random.choice(slots[inside]))
            return values[inside]

        return [_tidied(fill(pattern)) for pattern in patterns]


def _tidied(sentence: str) -> str:
    sentence = re.sub(r"\b([Aa]) (?=[AEIOaeio]|Ul)", r"\1n ", sentence)
    return sentence[0].upper() + sentence[1:]
