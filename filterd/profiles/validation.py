"""What a profile may say. A file's keys and a program's Settings pass the same checks, and get the same messages."""

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NoReturn, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from filterd.core.durations import parse_duration
from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.core.records import Delivery, Document
from filterd.core.topic_names import DIGESTS_SUFFIX, is_topic_name, naming_rule
from filterd.documents.checks import checked_document, without_surrogates
from filterd.profiles.pasted_queries import refuse_pasted_syntax
from filterd.profiles.profile import Aim, Entity, Method, PhraseMatching, Profile, Settings
from filterd.profiles.watch_files import checked_entities
from filterd.rules.breadth import short_prefixes_near
from filterd.rules.lexemes import MAX_TERM_LENGTH
from filterd.rules.syntax import parse_rule

MAX_TOP_K = 10_000
MAX_KEYWORDS = 10_000
MAX_SHORT_PREFIXES_NEAR = 100

_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_DEFAULTS = Delivery()


class ProfileErrors(FilterdError):
    """Every fault of some profiles, each as "place: cause"."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__(faults[0] if len(faults) == 1 else "\n  ".join([f"{len(faults):,} faults:", *faults]))
        self.faults = faults


class ProfileKeys(Struct, forbid_unknown_fields=True):
    """The keys of a profile file."""

    description: str = ""
    note: str = ""
    keywords: list[str] = []
    examples: str | list[str] = []
    counterexamples: str | list[str] = []
    rule: str | None = None
    always: str | None = None
    watch: str | list[list[str]] | None = None
    watch_columns: list[str | int] = []
    method: Method | None = None
    phrase_matching: PhraseMatching = Settings().phrase_matching
    target_precision: Annotated[float, Meta(gt=0, le=1)] | None = None
    target_recall: Annotated[float, Meta(gt=0, le=1)] | None = None
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    half_life: str | float | None = None
    route: str | None = None
    top_k: Annotated[int, Meta(ge=1, le=MAX_TOP_K)] = _DEFAULTS.top_k
    window: str | float = _DEFAULTS.window
    cap: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    cap_period: str | float | None = None
    duplicates: Literal["mark", "drop"] = "mark"
    notify: Annotated[list[Annotated[str, Meta(min_length=1, max_length=200)]], Meta(max_length=100)] = []
    owner: Annotated[str, Meta(max_length=200)] = ""
    enabled: bool = True


EXPECTED = {
    **dict.fromkeys(("description", "note"), "a string"),
    "keywords": 'a list of strings, like ["wheat", "export subsidy"]',
    **dict.fromkeys(("examples", "counterexamples"), "the name of a file or folder, or a list of them"),
    **dict.fromkeys(("rule", "always"), "a rule in a string, like 'wheat AND NOT beer'"),
    "watch": 'the name of a CSV file, or its rows, like [["Acme Corp", "Acme"], ["Bolt"]]',
    "watch_columns": 'a list of headings or of numbers from 1, like ["Security", "Symbol"]',
    "method": "one of " + ", ".join(get_args(Method)),
    "phrase_matching": "one of " + ", ".join(get_args(PhraseMatching)),
    **dict.fromkeys(("target_precision", "target_recall"), "a number above 0 and up to 1, without quotes"),
    "threshold": "a number from 0 to 1, without quotes",
    **dict.fromkeys(("half_life", "window", "cap_period"), 'a duration, like "90m" or "7d"'),
    "route": "the name of a Kafka topic",
    "top_k": f"a whole number from 1 to {MAX_TOP_K}, without quotes",
    "cap": "a whole number from 1 to a billion, without quotes",
    "duplicates": '"mark" or "drop"',
    "notify": 'a list of up to 100 names of destinations, like ["desk"]',
    "owner": "a string of up to 200 characters",
    "enabled": "true or false, without quotes",
}


def _refuse_file(name: str, _: object) -> NoReturn:
    raise FilterdError(f"expected rows of a name and its aliases, but found {quote(name)}")


def profile_of(
    name: str,
    table: Mapping[str, Any],
    read_examples: Callable[[str | list[str]], list[Document]] = lambda _: [],
    read_watch_list: Callable[[str, list[str | int]], list[list[str]]] = _refuse_file,
) -> Profile:
    """Make a profile of a file's keys, or raise ProfileErrors with all their faults."""
    try:
        keys = msgspec.convert(table, ProfileKeys)
    except msgspec.ValidationError:
        raise ProfileErrors([fault for key in table if (fault := _key_fault(key, table[key]))]) from None
    faults = _conflicts(keys)
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        faults.append("a profile's name must be printable UTF-8 text; rename it")

    def checked(key: str, read: Callable[[Any], Any]) -> Any:
        try:
            return None if (value := getattr(keys, key)) is None else read(value)
        except FilterdError as error:
            faults.append(f"{key}: {error}")
        except OSError as error:
            faults.append(f"{key}: {error.filename}: {error.strerror}")

    def entities(rows: str | list[list[str]]) -> tuple[Entity, ...]:
        return checked_entities(read_watch_list(rows, keys.watch_columns) if isinstance(rows, str) else rows)

    checked("rule", _check_rule)
    checked("always", _check_rule)
    checked("keywords", _check_keywords)
    delivery = Delivery(
        route=checked("route", _route),
        top_k=keys.top_k,
        window=checked("window", _period),
        cap=keys.cap,
        cap_period=checked("cap_period", _period) or _DEFAULTS.cap_period,
        drop_duplicates=keys.duplicates == "drop",
        notify=tuple(dict.fromkeys(keys.notify)),
    )
    watch = checked("watch", entities)
    settings = Settings(
        description=keys.description.strip(),
        keywords=tuple(dict.fromkeys(filter(None, map(str.strip, keys.keywords)))),
        rule=keys.rule,
        always=keys.always,
        method=keys.method,
        phrase_matching=keys.phrase_matching,
        aim=_aim(keys),
        threshold=keys.threshold,
        half_life=checked("half_life", _period),
        delivery=delivery,
        watch=watch or (),
        owner=keys.owner,
        enabled=keys.enabled,
        note=keys.note.strip(),
    )
    profile = Profile(name, settings, checked("examples", read_examples), checked("counterexamples", read_examples))
    if faults:
        raise ProfileErrors(faults)
    return profile


def checked_profile(profile: Profile) -> Profile:
    """Return the profile that a file with these settings would give, or raise ProfileErrors or BadRecord."""
    try:
        checked = profile_of(profile.name, as_keys(profile.settings))
    except ProfileErrors as error:
        raise ProfileErrors([f"profile {quote(profile.name)}: {fault}" for fault in error.faults]) from None
    return replace(
        checked,
        examples=list(map(checked_document, profile.examples)),
        counterexamples=list(map(checked_document, profile.counterexamples)),
    )


def as_keys(settings: Settings) -> dict[str, Any]:
    """Return the keys of a profile file with these settings."""
    if not isinstance(settings, Settings):
        raise ProfileErrors([f"settings: expected Settings, but found {quote(settings)}"])
    table = asdict(settings)
    aim, delivery = table.pop("aim"), table.pop("delivery")
    if not (isinstance(aim, Aim) and aim.measure in ("utility", "precision", "recall")):
        raise ProfileErrors([f"aim: expected an Aim for utility, precision or recall, but found {quote(aim)}"])
    if not isinstance(delivery, Delivery):
        raise ProfileErrors([f"delivery: expected a Delivery, but found {quote(delivery)}"])
    if aim.measure != "utility":
        table[f"target_{aim.measure}"] = aim.target
    table |= asdict(delivery)
    table["watch"] = table["watch"] or None
    table["duplicates"] = "drop" if table.pop("drop_duplicates") else "mark"
    if delivery.cap_period == _DEFAULTS.cap_period:
        del table["cap_period"]
    return {key: without_surrogates(value) for key, value in table.items()}


def keys_of(settings: Settings) -> dict[str, Any]:
    """Like `as_keys`, without those that have their default."""
    defaults = as_keys(Settings())
    return {key: value for key, value in as_keys(settings).items() if value != defaults.get(key)}


def _key_fault(key: str, value: object) -> str | None:
    if key not in EXPECTED:
        close = difflib.get_close_matches(key.lower(), EXPECTED, n=1)
        advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(EXPECTED)}"
        return f"unknown key {quote(key)}; {advice}"
    try:
        msgspec.convert({key: value}, ProfileKeys)
    except msgspec.ValidationError:
        return f"{key}: expected {EXPECTED[key]}, but found {quote(value)}"
    return None


def _conflicts(keys: ProfileKeys) -> list[str]:
    faults = []
    aims = [key for key in ("target_precision", "target_recall", "threshold") if getattr(keys, key) is not None]
    if len(aims) > 1:
        faults.append(f"{' and '.join(aims)} each set the threshold; keep one")
    if keys.cap_period is not None and keys.cap is None:
        faults.append("cap_period has no effect without cap")
    if keys.watch_columns and not isinstance(keys.watch, str):
        faults.append("watch_columns has no effect unless watch names a file")
    return faults


def _check_rule(text: str) -> None:
    refuse_pasted_syntax(text)
    rule = parse_rule(text)
    if "NEAR" in text and (count := short_prefixes_near(rule)) > MAX_SHORT_PREFIXES_NEAR:
        raise FilterdError(
            f"the sides of its NEARs have {count:,} prefixes of one or two letters, and the limit is "
            f"{MAX_SHORT_PREFIXES_NEAR}; each is in nearly every document, so write longer ones"
        )


def _check_keywords(keywords: list[str]) -> None:
    if (count := len(keywords) + sum(keyword.count(" OR ") for keyword in keywords)) > MAX_KEYWORDS:
        raise FilterdError(f"there are {count:,}, and the limit is {MAX_KEYWORDS:,}; put a long list in `watch`")
    if len(longest := max(keywords, key=len, default="")) > MAX_TERM_LENGTH:
        raise FilterdError(
            f"{quote(longest)} is longer than {MAX_TERM_LENGTH:,} characters; prose goes in `description`"
        )


def _aim(keys: ProfileKeys) -> Aim:
    if keys.target_precision is not None:
        return Aim("precision", keys.target_precision)
    return Aim() if keys.target_recall is None else Aim("recall", keys.target_recall)


def _route(name: str) -> str:
    if not is_topic_name(name) or not is_topic_name(name + DIGESTS_SUFFIX) or name.startswith("__"):
        raise FilterdError(
            f"{quote(name)} cannot be a Kafka topic; use {naming_rule(DIGESTS_SUFFIX)}, "
            "and do not start with two underscores"
        )
    return name


def _period(value: str | float) -> float:
    seconds = parse_duration(value)
    if seconds < 1:
        raise FilterdError(f"{quote(value)} is shorter than a second")
    return seconds
