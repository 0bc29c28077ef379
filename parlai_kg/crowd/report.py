"""The paper's Table 2 and what goes with it, as tables, a plot and a JSON summary."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

lazy from matplotlib.figure import Figure

from parlai_kg.crowd.analysis import Agreement, Analysis, Difference
from parlai_kg.crowd.ratings import Ratings
from parlai_kg.crowd.study import PREFERENCE
from parlai_kg.plots import interval_plot
from parlai_kg.report.layout import describe
from parlai_kg.statistics import Estimate
from parlai_kg.tables import Cell, Number, Table

VERSION = 1
ALL = "all"
NAMED = 10
OUTCOMES = {"Better %": (0, 0, 100), "Same %": (0, 100, 0), "Worse %": (100, 0, 0)}


class Report:
    def __init__(self, ratings: Ratings) -> None:
        self.ratings = ratings
        self.overall = Analysis(ratings)
        names = sorted({row.split for row in ratings.rows})
        self.splits = {name or ALL: Analysis(ratings, name) for name in names}
        self.differences = {name: analysis.differences() for name, analysis in self.splits.items()}
        self.incomplete = sorted(
            {found for part in (self.overall, *self.splits.values()) for found in part.incomplete()}
        )
        self.headings = [scale.capitalize() for scale in ratings.scales]
        self.settings = {system.name: system.settings for system in ratings.systems}

    def tables(self) -> list[Table]:
        tables = [self._scores(), self._agreement(), *self._tests()]
        if self.ratings.excluded:
            tables.append(Table("Excluded raters", ["Rater", "From", "Reason"], self.ratings.excluded))
        return tables

    def plot(self) -> Figure:
        panels: dict[str, dict[str, Estimate]] = defaultdict(dict)
        for scale, heading in zip(self.ratings.scales, self.headings, strict=True):
            for split, analysis in self.splits.items():
                for system in analysis.systems:
                    if mean := analysis.mean(system, scale):
                        panels[heading][self._label(system) + ("" if split == ALL else f" ({split})")] = mean
        figure = interval_plot(panels)
        for panel in figure.axes:
            panel.set_xlim(-0.08, 2.08)
        return figure

    def summary(self) -> dict[str, Any]:
        """The figures of all the ratings together, and under `splits` those of each split."""
        return {
            **_figures(self.overall, self.overall.differences()),
            "splits": {name: _figures(analysis, self.differences[name]) for name, analysis in self.splits.items()},
            "incomplete": [found._asdict() for found in self.incomplete],
            "excluded": [exclusion._asdict() for exclusion in self.ratings.excluded],
            "settings": self.settings,
            "notes": self.ratings.notes,
            "version": VERSION,
        }

    def _saw_answer(self, system: str) -> bool:
        return any(setting.get("saw_answer") for setting in self.settings[system].values())

    def _label(self, system: str) -> str:
        return system + " †" * self._saw_answer(system)

    def _scores(self) -> Table:
        outcomes = OUTCOMES if self.ratings.scales == (PREFERENCE,) else {}
        rows: list[list[Cell]] = []
        details = []
        for split, analysis in self.splits.items():
            for system in analysis.systems:
                means = [_number(analysis.mean(system, scale), 3) for scale in analysis.scales]
                shares = [_number(analysis.mean(system, PREFERENCE, values), 1) for values in outcomes.values()]
                kappa = _coefficient(analysis.system_kappa(system))
                rows.append([self._label(system), split, analysis.size(system), *means, *shares, kappa])
                details.append({"setting": dict(self.settings[system].get(split, {}))})
        notes = [
            "Means from 0 to 2, with 95% bootstrap intervals over dialogues. "
            + (
                "The better reply gets 2, and each in a tie 1."
                if outcomes
                else "Kappa is Fleiss', over all five scales."
            ),
            *self.ratings.notes,
            *self._settings(),
        ]
        columns = ["System", "Split", "Replies", *self.headings, *outcomes, "Kappa"]
        rules = list(accumulate(len(analysis.systems) for analysis in self.splits.values()))[:-1]
        return Table("Human ratings", columns, rows, notes, details, rules)

    def _settings(self) -> Iterator[str]:
        if any(map(self._saw_answer, self.settings)):
            yield "† This system saw the answer: it trained on these turns, or the human reply shaped its input."
        for system, settings in self.settings.items():
            if settings:
                data = ", ".join(f"{each['task']} {each['split']}" for each in settings.values() if "task" in each)
                made = " / ".join(dict.fromkeys(map(describe, settings.values())))
                yield f"{system}{data and f' on {data}'}: {made}."

    def _agreement(self) -> Table:
        parts = self.splits | ({"together": self.overall} if len(self.splits) > 1 else {})
        rows: list[list[Cell]] = [
            [heading, split, *map(_coefficient, analysis.agreement(scale))]
            for split, analysis in parts.items()
            for scale, heading in zip(analysis.scales, self.headings, strict=True)
        ]
        notes = []
        if any("undefined" in row[2:] for row in rows):
            notes.append("A coefficient is undefined when all the scores are the same, or no reply has two raters.")
        if self.incomplete:
            named = [
                f"item {item} ({', '.join(filter(None, (split, system)))}) has {raters} of {usual}"
                for split, item, system, raters, usual in self.incomplete[:NAMED]
            ]
            more = f"; and {len(self.incomplete) - NAMED} more, which --json lists" * (len(self.incomplete) > NAMED)
            notes.append(
                "Incomplete or uneven items count in the means and alpha, but not in kappa, which needs one number "
                f"of raters: {'; '.join(named)}{more}."
            )
        columns = ["Scale", "Split", "Fleiss' kappa", "Ordinal alpha", "Raw agreement"]
        rules = range(len(self.headings), len(rows), len(self.headings))
        return Table("Agreement between raters", columns, rows, notes, rules=rules)

    def _tests(self) -> list[Table]:
        pairs: dict[tuple[str, str], dict[str, Difference]] = defaultdict(dict)
        for split, tests in self.differences.items():
            for test in tests:
                pairs[f"{self._label(test.first)} vs {self._label(test.second)}", split][test.scale] = test
        differences: list[list[Cell]] = []
        p_values: list[list[Cell]] = []
        for pair, by_scale in pairs.items():
            found = [by_scale.get(scale) for scale in self.ratings.scales]
            differences.append([*pair, *(t and Number(*t.difference, digits=3, bold=t.holm < 0.05) for t in found)])
            p_values.append([*pair, *(t and Number(t.holm, digits=4, bold=t.holm < 0.05) for t in found)])
        columns = ["Systems", "Split", *self.headings]
        method = "Permutation tests over dialogues, with Holm's correction for the pairs of one scale and split."
        tables = [
            Table("Differences", columns, differences, ["The first minus the second. Bold: p is under 0.05."]),
            Table("Paired tests: p", columns, p_values, [method]),
        ]
        return tables if pairs else []


def _number(estimate: Estimate | None, digits: int) -> Number | None:
    return None if estimate is None else Number(*estimate, digits=digits)


def _coefficient(value: float | None) -> Cell:
    return "undefined" if value is None else Number(value, digits=3)


def _figures(analysis: Analysis, differences: list[Difference]) -> dict[str, Any]:
    means = {system: {scale: analysis.mean(system, scale) for scale in analysis.scales} for system in analysis.systems}
    agreement = {scale: analysis.agreement(scale) for scale in analysis.scales}
    return {
        "means": {system: {scale: m and m.value for scale, m in row.items()} for system, row in means.items()},
        **{name: {scale: getattr(found, name) for scale, found in agreement.items()} for name in Agreement._fields},
        "intervals": {system: {scale: m and m[1:] for scale, m in row.items()} for system, row in means.items()},
        "system_kappa": {system: analysis.system_kappa(system) for system in analysis.systems},
        "replies": {system: analysis.size(system) for system in analysis.systems},
        "tests": [test._asdict() | {"difference": test.difference._asdict()} for test in differences],
    }
