"""The stories of `make console`, and its refusals."""

import os
import socket
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from examples.console.run import STARTER_PROFILES
from examples.console.stories import TOPICS, Newsroom
from filterd import api
from filterd.service.input.decoding import decoder_for
from filterd.service.settings import DeploymentSettings

NOW, WEEK = datetime(2025, 3, 10, tzinfo=UTC), timedelta(days=7)

_TOO_CAUTIOUS = pytest.mark.xfail(strict=True, reason="the prior puts most of the section below the threshold")


def test_the_archive_is_a_week_of_documents_that_say_they_are_invented():
    stories, decoder = Newsroom().archive(400, WEEK, NOW), decoder_for(DeploymentSettings())
    documents = [decoder.from_mapping(story, {}) for story in stories]
    times = [document.timestamp for document in documents]
    assert len({document.id for document in documents}) == 400
    assert times == sorted(times) and NOW - WEEK <= times[0] < NOW - 0.9 * WEEK and times[-1] <= NOW
    assert all(story["invented"] and story["url"].startswith("https://news.example/") for story in stories)


def test_a_seed_fixes_the_stories():
    assert (
        Newsroom(1).archive(20, WEEK, NOW) == Newsroom(1).archive(20, WEEK, NOW) != Newsroom(2).archive(20, WEEK, NOW)
    )


def test_every_pattern_is_filled_in():
    for story in Newsroom().archive(3000, WEEK, NOW):
        assert not set("{|}") & set(story["title"] + story["text"])
        assert 3 <= story["text"].count(". ") + 1 <= 6


def test_stories_vary_and_a_few_are_reprints():
    stories = Newsroom().archive(400, WEEK, NOW)
    originals = {story["text"].partition(" (")[0] for story in stories}
    assert 370 < len(originals) < 395
    assert len({story["title"] for story in stories}) > 300
    sections = Counter(story["section"] for story in stories)
    assert len(sections) == 16 and min(sections.values()) >= 20


def test_no_topic_is_long_in_coming():
    sections = [story["section"] for story in Newsroom().archive(1000, WEEK, NOW)]
    assert all(set(sections[first : first + 40]) == set(TOPICS) for first in range(len(sections) - 40))


@pytest.mark.parametrize(
    ("line", "section"),
    [
        (STARTER_PROFILES["space-flight"]["description"], "space"),
        ("Interest rates", "rates"),
        ("Football", "football"),
        ("Port strikes", "ports"),
        ("Vaccines", "health"),
        pytest.param("Strikes by dockworkers at ports", "ports", marks=_TOO_CAUTIOUS),
    ],
)
def test_a_line_catches_much_of_its_section_and_little_else(line, section):
    newsroom = Newsroom()
    background, later = (list(map(api.document_of, newsroom.archive(count, WEEK, NOW))) for count in (400, 800))
    model = api.train([api.Profile("line", api.Settings(line))], background=background, encoder="none")
    sections = [story.meta["section"] for story in later]
    caught = [sections[candidate.position] for candidate in api.Engine(model).match(later)]
    assert caught.count(section) >= max(0.4 * sections.count(section), 0.9 * len(caught))


@pytest.mark.parametrize(("port", "advice"), [("taken", "CONSOLE_PORT=0"), ("65536", "from 0 to 65535")])
def test_a_port_that_cannot_be_had_is_refused_before_anything_starts(folder, port, advice):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        environment = os.environ | {"CONSOLE_PORT": port.replace("taken", str(taken.getsockname()[1]))}
        command = [sys.executable, "-m", "examples.console.run"]
        done = subprocess.run(command, cwd=folder.parent, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and advice in done.stderr and "Kafka" not in done.stderr
