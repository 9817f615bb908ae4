"""Finding and counting the stories that a person has not read."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from filterd.console.archive.queries import Condition, Query
from filterd.console.archive.reading import Archive, scope
from filterd.console.read_marks import ProfileMarks, ReadStories, StoryMark

# SQLite indexes a materialised table by itself, whereas it would read `json_each` through for each match.
_MARKS = "WITH marks AS MATERIALIZED (SELECT key AS profile, value AS up_to FROM json_each(:read_up_to))"
_IS_UNREAD = f"""
    NOT EXISTS ({_MARKS} SELECT 1 FROM marks WHERE marks.profile = {{m}}.profile AND {{m}}.arrival <= up_to)
    AND {{m}}.story NOT IN (SELECT value FROM json_each(:read_stories))
    AND NOT EXISTS (
        {_MARKS} SELECT 1 FROM matches AS told INDEXED BY matches_by_story CROSS JOIN marks USING (profile)
        WHERE told.story = {{m}}.story AND told.published <= :last_read AND told.published <= up_to
    )"""
_AFTER_MARK = "matches AS m INDEXED BY matches_by_profile WHERE m.profile = mark.key AND m.published > mark.value"


class Unread:
    """One person's view of the archive. Wherever it takes profiles, None is all."""

    def __init__(self, archive: Archive, read: ReadStories) -> None:
        self._archive, self._read = archive, read
        self._condition = Condition(
            _IS_UNREAD,
            {
                "read_up_to": _json(read.up_to),
                "read_stories": _json(read.stories),
                "last_read": max(read.up_to.values(), default=0),
            },
        )

    def only(self, query: Query) -> Query:
        """Narrow a query to the unread stories, in such a way that it need not go through all that is read."""
        query = query._replace(conditions=(*query.conditions, self._condition))
        if not self._read.up_to:
            return query
        behind = self.newest_arrivals(query.profiles)
        earliest = min((self._read.up_to.get(name, 0) for name in behind), default=0)
        return query._replace(profiles=list(behind), arrived_after=max(earliest, query.arrived_after or 0))

    def counts(self, groups: Sequence[Collection[str]], most: int) -> list[int]:
        """Count the unread stories of each group of profiles, but only up to `most`."""
        counted = f"""SELECT json_group_array((SELECT count(*) FROM (
            SELECT DISTINCT story FROM json_each(one_group.value) AS mark CROSS JOIN {_AFTER_MARK}
            AND {_IS_UNREAD.replace("{m}", "m")} LIMIT :most
        ))) FROM json_each(:groups) AS one_group"""
        marks = [self._marks(profiles) for profiles in groups]
        return list(self._ask(counted, groups=_json(marks), most=most, **self._condition.parameters))

    def newest_arrivals(self, profiles: Collection[str] | None, up_to: int = 2**63 - 1) -> dict[str, int]:
        """Return the last arrival of each profile that has any after its mark "read up to"."""
        lives = self._archive.lives()
        with self._archive.database.reading() as connection:
            shown = scope(connection, list(lives) if profiles is None else profiles, lives).names
        newest = f"""SELECT json_group_object(key, (
            SELECT arrival FROM {_AFTER_MARK} AND m.published <= :up_to AND arrival = published
            ORDER BY published DESC LIMIT 1
        )) FROM json_each(:marks) AS mark"""
        arrivals = self._ask(newest, marks=_json(self._marks(shown)), up_to=up_to)
        return {name: arrival for name, arrival in arrivals.items() if arrival}

    def marks_for(self, stories: Collection[str], profiles: Collection[str] | None, now: int) -> list[ProfileMarks]:
        """Return the marks that make these stories read in each of the profiles that has them."""
        having = """SELECT json_group_array(json_array(profile, story, arrival)) FROM (
            SELECT DISTINCT profile, story, arrival FROM json_each(:stories)
            CROSS JOIN matches INDEXED BY matches_by_story ON story = value
        )"""
        allowed = set(self._archive.lives() if profiles is None else profiles)
        marks: dict[str, ProfileMarks] = {}
        for profile, story, arrival in self._ask(having, stories=_json(set(stories) - self._read.stories)):
            if profile in allowed and arrival > self._read.up_to.get(profile, 0):
                marks.setdefault(profile, ProfileMarks(profile)).stories[story] = StoryMark(arrival, now)
        return list(marks.values())

    def among(self, stories: Collection[str], profiles: Collection[str] | None) -> set[str]:
        """Return those of the stories that are unread."""
        query = Query(profiles, stories=stories, one_per_story=True, conditions=(self._condition,))
        return {one.story for one in self._archive.matches(query, len(stories))}

    def _marks(self, profiles: Collection[str]) -> dict[str, int]:
        return {name: self._read.up_to.get(name, 0) for name in profiles}

    def _ask(self, sql: str, **parameters: object) -> Any:
        with self._archive.database.reading() as connection:
            return msgspec.json.decode(connection.execute(sql, parameters).fetchone()[0])


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
