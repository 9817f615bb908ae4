"""The sentences and tables that the terminal summary and the HTML report share."""

import os
from datetime import date
from typing import NamedTuple

from filterd.offline.backtest.results import Backtest, ProfileResult, Sample

THRESHOLDS_NOTE = "Counted before caps and the dropping of duplicates."


class Period(NamedTuple):
    first: date
    last: date
    per_day: float


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def headline(backtest: Backtest) -> str:
    matches = counted(sum(profile.matches for profile in backtest.profiles), "match", "matches")
    text = f"{matches} for {counted(len(backtest.profiles), 'profile')} in {counted(backtest.documents, 'document')}"
    if not backtest.days:
        return text + ". None has a timestamp; to count by day, name the key of their dates: --field KEY=timestamp."
    text += f", on {counted(len(backtest.days), 'day')} from {min(backtest.days)} to {max(backtest.days)} (UTC)."
    return text + (
        f" {counted(backtest.undated, 'document has', 'documents have')} no timestamp." * bool(backtest.undated)
    )


def facts(profile: ProfileResult) -> str:
    parts = [counted(profile.matches, "match", "matches")]
    if profile.per_day is not None:
        parts.append(f"{rate(profile.per_day)} a day")
    if profile.threshold is not None:
        parts.append(f"threshold {threshold(profile.threshold)}")
    if profile.duplicates:
        parts.append(counted(profile.duplicates, "near-duplicate"))
    if profile.held:
        parts.append(f"{profile.held:,} more held back by the cap")
    if change := profile.change:
        parts.append(f"{change.gained:,} gained, {change.lost:,} lost")
        if change.status != "kept":
            parts.append(f"profile {change.status}")
    return ", ".join(parts)


def threshold(value: float) -> str:
    return f"{value:.3g}" if value < 0.99 else f"{value:.4g}"


def rate(per_day: float) -> str:
    return f"{per_day:,.1f}" if per_day >= 1 or per_day == 0 else f"{per_day:.2g}"


def place(sample: Sample) -> str:
    """Say which document it is: its day and id, and where it is if the id does not tell."""
    parts = [str(sample.timestamp.date())] if sample.timestamp else []
    parts.append(f"id {sample.doc_id}")
    if "file" in sample.source and not sample.doc_id.startswith(file := str(sample.source["file"])):
        parts.append(f"{os.path.basename(file)}:{sample.source['line']}")
    return " · ".join(parts)


def overview(backtest: Backtest, most: int) -> list[list[str]]:
    """Return the headings and a row for each of the first profiles."""
    headings = ["profile", "threshold", "matches", "per day", "busiest day", "duplicates", "held"]
    rows = [headings + ["before", "gained", "lost"] * (backtest.against is not None)]
    for profile in backtest.profiles[:most]:
        removed = profile.change and profile.change.status == "removed"
        row = [
            profile.name,
            "removed" if removed else "rule" if profile.threshold is None else threshold(profile.threshold),
            f"{profile.matches:,}",
            "-" if profile.per_day is None else rate(profile.per_day),
            f"{max(profile.days.values()):,}" if profile.days else "-",
            f"{profile.duplicates:,}",
            f"{profile.held:,}",
        ]
        if change := profile.change:
            row += ["added" if change.status == "added" else f"{change.matches_before:,}"]
            row += [f"+{change.gained:,}" if change.gained else "0", f"-{change.lost:,}" if change.lost else "0"]
        rows.append(row)
    return rows


def periods(all_days: list[date], counts: dict[date, int], most: int) -> list[Period]:
    """Divide the days that have documents into at most `most` runs, each with its mean count."""
    size = -(-len(all_days) // most) or 1
    runs = (all_days[start : start + size] for start in range(0, len(all_days), size))
    return [Period(run[0], run[-1], sum(counts.get(day, 0) for day in run) / len(run)) for run in runs]
