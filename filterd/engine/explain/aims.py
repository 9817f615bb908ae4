"""What the evidence says of a profile's target precision or recall: an interval, or that it cannot be known yet."""

import math

from msgspec import Struct

from filterd.learning.solvers.calibration import fewest_relevant_for
from filterd.model.schema import HeldOutCount, TrainedProfile

_Z = 1.96  # for a 95% interval


class AimReport(Struct):
    """`reached`, and its 95% `interval`, are from training's held-out documents, or None if they cannot be known."""

    measure: str
    target: float
    text: str  # all of it, in a line
    reached: float | None = None
    interval: tuple[float, float] | None = None
    falls_short: bool = False  # the whole interval lies below the target
    judgements_since: int = 0  # which have changed the profile, but not these figures


def aim_report(profile: TrainedProfile, judgements: int) -> AimReport | None:
    """Return None if there is no target, or a fixed threshold overrides it."""
    aim = profile.settings.aim
    if aim.measure == "utility" or profile.settings.threshold is not None:
        return None
    heading, count = f"target {aim.measure} {aim.target:g}", profile.scoring and profile.scoring.held_out
    if not count:
        return AimReport(aim.measure, aim.target, f"{heading}: {_why_unknown(profile)}")
    reached, (low, high) = count.hits / count.total, _wilson_interval(count)
    text = (
        f"{heading}{' is out of reach' * (high < aim.target)}: training reached {reached:.2f} on held-out documents "
        f"({count.hits:,} of {count.total:,}; 95% interval {_rounded_outward(low, high)})"
    )
    if aim.measure == "recall" and count.total < (needed := fewest_relevant_for(aim.target)):
        remedy = f"it takes {needed:,} relevant documents to set" if needed < math.inf else "no sample can promise"
        text += f"; expect less, as {remedy} this target"
    if profile.settings.rule or profile.settings.always or profile.watched:
        text += "; that is by score alone, without rules and watch lists"
    if judgements:
        text += f"; that was before {judgements:,} judgement{'s' * (judgements > 1)}, so it may differ now"
    interval = round(low, 6), round(high, 6)
    return AimReport(aim.measure, aim.target, text, round(reached, 6), interval, high < aim.target, judgements)


def _why_unknown(profile: TrainedProfile) -> str:
    if profile.scoring is None:
        return "it has no effect on a plain alert"
    if profile.method != "fused":
        return f"it has no effect with the method {profile.method}"
    remedy = "train again, with two or more relevant documents" if profile.fully_judged else "train on a labelled set"
    return f"what it reaches cannot be known yet; {remedy}, or run `filterd evaluate` on a replay with qrels"


def _wilson_interval(count: HeldOutCount) -> tuple[float, float]:
    hits, total = count.hits, count.total
    centre, reach = hits + _Z**2 / 2, _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return max((centre - reach) / (total + _Z**2), 0), 1.0 if hits == total else (centre + reach) / (total + _Z**2)


def _rounded_outward(low: float, high: float) -> str:
    return f"{math.floor(100 * low) / 100:.2f} to {math.ceil(100 * high) / 100:.2f}"
