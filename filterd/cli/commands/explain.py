"""`filterd explain` and `filterd show`: why a document matches, and what a model has learned."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.model_notes import aim_lines
from filterd.cli.reading import FieldOption, Reader, WholePagesOption
from filterd.cli.tables import format_table, one_line
from filterd.core.errors import FilterdError

if TYPE_CHECKING:
    from filterd.engine.explain.concepts import ConceptShare
    from filterd.engine.explain.explanation import Explanation
    from filterd.engine.explain.terms import TermShare
    from filterd.model.schema import Model, TrainedProfile

ModelArgument = Annotated[Path, typer.Argument(help="A model file from `filterd train`.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]

_SHOWN_RULE = 500  # characters
_SHOWN_HIGHLIGHTS = 12


def explain(
    model: ModelArgument,
    profile: Annotated[str, typer.Argument(help="The profile's name.")],
    docs: Annotated[list[Path], typer.Argument(help="Files or folders of documents; - is standard input.")],
    ids: Annotated[list[str] | None, typer.Option("--id", metavar="ID", help="Only this document. Repeatable.")] = None,
    as_json: JsonOption = False,
    field: FieldOption = None,
    whole_pages: WholePagesOption = False,
) -> None:
    """Say why each document does or does not match a profile."""
    import msgspec

    from filterd.engine.engine import Engine
    from filterd.engine.explain.explanation import Explainer
    from filterd.model.file import load_model

    reader, explainer = Reader(field, whole_pages), Explainer(Engine(load_model(model)), profile)
    missing = set(ids or ())
    for batch in reader.batches(docs):
        for explanation in explainer.explain_all([document for document in batch if not ids or document.id in ids]):
            missing.discard(explanation.doc_id)
            print(msgspec.json.encode(explanation).decode() if as_json else _as_text(explanation))
    if missing:
        raise FilterdError(f"no document has the id {', '.join(map(repr, sorted(missing)))}")
    reader.finish()


def _as_text(explanation: Explanation) -> str:
    from filterd.engine.explain.concepts import lacking

    rows = [
        ("verdict", f"{'MATCH' if explanation.matched else 'no match'} for {explanation.profile}: {explanation.reason}")
    ]
    for key, verdict in (("rule", explanation.rule), ("always", explanation.always)):
        if verdict is not None:
            rows.append((key, f"{'holds' if verdict.holds else 'does not hold'}: {verdict.text[:_SHOWN_RULE]}"))
    rows.append(("entities", "; ".join(explanation.entities or ())))
    if explanation.margin is not None:
        shares = ", ".join(f"{name} {share:+.2f}" for name, share in explanation.shares.items())
        rows += [
            ("score", f"{explanation.score:.3f} (threshold {explanation.threshold:.3f})"),
            ("shares", f"{shares}; margin {explanation.margin:+.2f}"),
            ("has", ", ".join(_found_as(concept) for concept in explanation.concepts if concept.present)),
            ("lacks", ", ".join(lacking(explanation.concepts))),
            ("for", _listed([term for term in explanation.terms if term.share > 0])),
            ("against", _listed([term for term in reversed(explanation.terms) if term.share < 0])),
            ("phrases", "; ".join(explanation.phrases)),
            ("nearest", explanation.prototype or ""),
        ]
    places = [f'{one.field} {one.start}-{one.end} "{one.text}"' for one in explanation.highlights]
    places = list(dict.fromkeys(places))
    rows.append(("where", ", ".join(places[:_SHOWN_HIGHLIGHTS]) + (", ..." if len(places) > _SHOWN_HIGHLIGHTS else "")))
    lines = [f"  {label:<8} {one_line(text)}" for label, text in rows if text]
    return "\n".join([one_line(f"[{explanation.doc_id}] {explanation.title[:200]}"), *lines, ""])


def _found_as(concept: ConceptShare) -> str:
    is_as_asked = [wording.lower() for wording in concept.wordings] == [concept.text.lower()]
    wordings = "" if is_as_asked else f" (as {', '.join(concept.wordings)})"
    return f"{'unwanted ' * (concept.kind == 'unwanted')}{concept.text}{wordings} {concept.share:+.2f}"


def _listed(terms: list[TermShare]) -> str:
    return ", ".join(f"{term.text} {term.share:+.2f}" for term in terms)


def show(
    model: ModelArgument,
    profile: Annotated[str | None, typer.Argument(help="List this profile's concepts, phrases and prototypes.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List a model's profiles, or one profile's signals, concepts, phrases and prototypes."""
    import msgspec

    from filterd.engine.engine import Engine
    from filterd.engine.explain.concepts import concepts_of
    from filterd.model.file import load_model

    loaded = load_model(model)
    engine = Engine(loaded)
    profiles = [engine.profile(name) for name in (engine.catalogue.deliveries if profile is None else [profile])]
    if as_json:
        for one in profiles:
            print(msgspec.json.encode(_summary(one, loaded)).decode())
        return
    header = ["profile", "method", "threshold", "terms", "phrases", "prototypes", "other signals"]
    print(format_table([header, *map(_row, profiles)], left=(0, 1, 6)))
    if aims := list(aim_lines(profiles, loaded)):
        print("", *aims, sep="\n")
    if profile is not None and (scoring := profiles[0].scoring) is not None:
        if concepts := [[one.text, one.kind, ", ".join(one.wordings)] for one in concepts_of(profiles[0])]:
            print("\n" + format_table([["concept", "kind", "main wordings"], *concepts], left=(0, 1, 2)))
        phrases = [[one.text, f"{one.support} examples" if one.support else "keyphrase"] for one in scoring.phrases]
        print("\n" + format_table([["phrase", "from"], *phrases], left=(0, 1)))
        print("\n" + format_table([["prototype"], *([one.id] for one in scoring.prototypes)]))


def _signal_weights(profile: TrainedProfile) -> dict[str, float]:
    from filterd.signals.registry import signal_weights

    return {} if profile.scoring is None else signal_weights(profile.scoring)


def _summary(profile: TrainedProfile, model: Model) -> dict[str, object]:
    from filterd.engine.explain.aims import aim_report
    from filterd.engine.explain.concepts import concepts_of

    summary: dict[str, object] = {"profile": profile.name, "settings": profile.settings}
    if report := aim_report(profile, len(model.judgements.get(profile.name, ()))):
        summary["aim"] = report
    if (scoring := profile.scoring) is not None:
        summary |= {
            "method": profile.method,
            "threshold": profile.threshold,
            "weights": _signal_weights(profile),
            "concepts": concepts_of(profile),
            "phrases": [{"text": phrase.text, "support": phrase.support} for phrase in scoring.phrases],
            "prototypes": [prototype.id for prototype in scoring.prototypes],
        }
    return summary


def _row(profile: TrainedProfile) -> list[str]:
    if (scoring := profile.scoring) is None:
        return [profile.name, "watch" if profile.watched else "rule", "", "", "", "", ""]
    counts = len(scoring.terms), len(scoring.phrases), len(scoring.prototypes)
    weights = ", ".join(f"{name} {weight:.2f}" for name, weight in _signal_weights(profile).items() if weight)
    return [profile.name, profile.method, f"{profile.threshold:.3f}", *map(str, counts), weights]


COMMANDS = [explain, show]
