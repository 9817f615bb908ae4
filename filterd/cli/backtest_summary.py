"""A backtest as text for the terminal."""

from datetime import date

from filterd.cli.tables import format_table, one_line
from filterd.offline.backtest import wording
from filterd.offline.backtest.results import Backtest, ProfileResult, Sample
from filterd.offline.backtest.samples import shorten

MOST_LISTED = 100
MOST_DETAILED = 5

_MOST_PERIODS = 14
_LONGEST_BAR = 30
_LONGEST_TITLE = 70


def summarise(backtest: Backtest, all_details: bool, links: bool = False) -> str:
    """Give the table of profiles, and then the details of the first few, or of all."""
    count = len(backtest.profiles)
    detailed = backtest.profiles if all_details else backtest.profiles[:MOST_DETAILED]
    parts = [wording.headline(backtest), format_table(wording.overview(backtest, max(MOST_LISTED, len(detailed))))]
    for profile in detailed:
        parts += _details(profile, list(backtest.days), links)
    if len(detailed) < count:
        parts.append(
            f"Detailed: {len(detailed)} of {count:,} profiles. "
            "Choose others with --profile NAME, or see more with --report FILE.html or --json."
        )
    return "\n\n".join(parts)


def _details(profile: ProfileResult, days: list[date], links: bool) -> list[str]:
    parts = [f"== {one_line(profile.name)}: {wording.facts(profile)}"]
    if profile.days:
        periods = wording.periods(days, profile.days, _MOST_PERIODS)
        peak = max(period.per_day for period in periods)
        rows = [
            [
                str(first) if first == last else f"{first} to {last}",
                wording.rate(mean),
                "#" * round(_LONGEST_BAR * mean / peak),
            ]
            for first, last, mean in periods
        ]
        parts.append("Matches per day\n" + format_table(rows, left=(0, 2), indent="  "))
    if profile.thresholds:
        rows = [
            [
                "threshold",
                *(
                    wording.threshold(step.threshold) + "*" * (step.threshold == profile.threshold)
                    for step in profile.thresholds
                ),
            ],
            ["matches", *(f"{step.matches:,}" for step in profile.thresholds)],
        ]
        parts.append(
            f"Other thresholds (* is the present one). {wording.THRESHOLDS_NOTE}\n{format_table(rows, indent='  ')}"
        )
    for heading, samples in profile.samples():
        rows = [[*_row(sample), (links and sample.link) or ""] for sample in samples]
        parts.append(f"{heading}\n{format_table(rows, left=(1, 2, 3), indent='  ')}")
    return parts


def _row(sample: Sample) -> list[str]:
    return [f"{sample.score:.3f}", sample.doc_id, shorten(sample.title or sample.excerpt, _LONGEST_TITLE)]
