"""A backtest as one HTML page that loads nothing and runs nothing."""

from collections import Counter
from datetime import date
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from filterd.offline.backtest import wording
from filterd.offline.backtest.charts import Bar, bar_chart
from filterd.offline.backtest.html_tree import element
from filterd.offline.backtest.results import Backtest, ProfileResult, Sample
from filterd.offline.backtest.samples import shorten

MOST_LISTED = 5000
MOST_DETAILED = 200

_MOST_BARS = 120
_CHART_WIDTH = 520
_LONGEST_SETTING = 600


def render(backtest: Backtest) -> str:
    models = f"Model {backtest.model}" + (f", compared with {backtest.against}" if backtest.against else "")
    main = element("main", element("h1", "Backtest"), element("p", wording.headline(backtest)), _note(models))
    days = list(backtest.days)
    if days:
        matches: Counter[date] = Counter()
        for profile in backtest.profiles:
            matches.update(profile.days)
        main.append(_pair(_daily("Documents per day", days, backtest.days), _daily("Matches per day", days, matches)))
    main.extend([element("h2", "Profiles", id="profiles"), _overview(backtest)])
    if (count := len(backtest.profiles)) > MOST_DETAILED:
        listed = f"lists the first {MOST_LISTED:,} and " * (count > MOST_LISTED)
        detailed = f"details the first {MOST_DETAILED}"
        main.append(_note(f"Of {count:,} profiles, this page {listed}{detailed}. Choose others with --profile."))
    main.extend(_section(number, profile, days) for number, profile in enumerate(backtest.profiles[:MOST_DETAILED]))
    page = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return page.replace("<main></main>", tostring(main, encoding="unicode", method="html"))


def _note(text: str) -> Element:
    return element("p", text, class_="note")


def _pair(*parts: Element) -> Element:
    return element("div", *parts, class_="pair")


def _overview(backtest: Backtest) -> Element:
    headings, *rows = wording.overview(backtest, MOST_LISTED)
    body = element("tbody")
    for number, (name, *cells) in enumerate(rows):
        label = element("a", name, href=f"#p{number}") if number < MOST_DETAILED else name
        body.append(element("tr", element("th", label, scope="row"), *(element("td", cell) for cell in cells)))
    head = element("thead", element("tr", *(element("th", heading) for heading in headings)))
    return element("div", element("table", head, body), class_="overview", tabindex=0)


def _section(number: int, profile: ProfileResult, days: list[date]) -> Element:
    heading = element("h2", element("bdi", profile.name), element("a", "all profiles", href="#profiles"))
    section = element("section", heading, element("p", wording.facts(profile)), id=f"p{number}")
    if profile.description:
        section.append(_note(shorten(profile.description, _LONGEST_SETTING)))
    for key, rule in (("rule", profile.rule), ("always", profile.always)):
        if rule:
            section.append(element("p", f"{key}: ", element("code", shorten(rule, _LONGEST_SETTING)), class_="note"))
    charts = [_daily("Matches per day", days, profile.days)] if profile.days else []
    if profile.thresholds:
        charts.append(_thresholds(profile))
    section.append(_pair(*charts))
    lists = (
        element("div", element("h3", heading), element("ol", *map(_item, samples)))
        for heading, samples in profile.samples()
    )
    section.append(element("div", *lists, class_="lists"))
    return section


def _daily(title: str, days: list[date], counts: dict[date, int]) -> Element:
    periods = wording.periods(days, counts, _MOST_BARS)
    bars = [
        Bar(
            str(first),
            mean,
            f"{first}: {mean:,.0f}" if first == last else f"{first} to {last}: {wording.rate(mean)} a day",
        )
        for first, last, mean in periods
    ]
    note = f"{days[0]} to {days[-1]}, leaving out days with no documents." + " Each bar is a mean of several." * (
        len(periods) < len(days)
    )
    return _figure(title, bar_chart(bars, title, _CHART_WIDTH), note)


def _thresholds(profile: ProfileResult) -> Element:
    bars = [
        Bar(
            wording.threshold(step.threshold),
            step.matches,
            f"threshold {step.threshold:.6g}: {step.matches:,}",
            marked=step.threshold == profile.threshold,
        )
        for step in profile.thresholds
    ]
    title = "Matches at other thresholds"
    note = f"Orange is the present one. {wording.THRESHOLDS_NOTE}"
    return _figure(title, bar_chart(bars, title, _CHART_WIDTH, with_values=True), note)


def _figure(title: str, chart: Element, note: str) -> Element:
    return element("figure", element("h3", title), chart, element("figcaption", note))


def _item(sample: Sample) -> Element:
    about = element("div")
    if sample.title or sample.link:
        title = element("a", sample.title or sample.doc_id, href=sample.link, rel="noreferrer") if sample.link else None
        about.append(element("p", sample.title if title is None else title, class_="title", dir="auto"))
    about.extend([element("p", sample.excerpt, dir="auto"), _note(wording.place(sample))])
    if sample.evidence:
        about.append(element("p", *(element("mark", shorten(part, 80), dir="auto") for part in sample.evidence)))
    return element("li", element("span", f"{sample.score:.3f}", class_="score"), about)
