"""Agreement, the table and the CSV reader, on made-up ratings."""

import csv
import io
import json
import random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from statsmodels.stats import inter_rater

from parlai_kg.crowd.agreement import fleiss_kappa, ordinal_alpha
from parlai_kg.crowd.ratings import read_csv, to_csv
from parlai_kg.crowd.study import SCALES

HEADER = ["item", "system", "rater", *SCALES, "split"]


def made_up(items=12, systems=("CNTF", "Zoë"), raters=3):
    dice = random.Random(0)
    return [
        [f"i{item}", system, f"w{rater}", *(dice.randrange(3) for _ in SCALES), ("seen", "unseen")[item % 2]]
        for item in range(items)
        for system in systems
        for rater in range(raters)
    ]


@pytest.fixture
def write(tmp_path):
    def write(rows, header=HEADER, encoding="utf-8", **dialect):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows([header, *rows])
        return path

    return write


def statsmodels_kappa(scores):
    return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(np.array(scores), 3)[0])


@given(st.integers(2, 6).flatmap(lambda n: st.lists(st.lists(st.integers(0, 2), min_size=n, max_size=n), min_size=1)))
def test_kappa_equals_statsmodels(scores):
    assume(np.ptp(scores))
    counts = np.array([np.bincount(unit, minlength=3) for unit in scores])
    assert fleiss_kappa(counts) == pytest.approx(statsmodels_kappa(scores))


def test_alpha_of_krippendorffs_worked_example():
    """Computing Krippendorff's Alpha-Reliability (2011): four observers, missing data, ordinal alpha 0.815."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    counts = np.array([[unit.count(value) for value in "12345"] for unit in zip(*observers, strict=True)])
    assert ordinal_alpha(counts) == pytest.approx(0.815, abs=5e-4)


def test_the_figures_are_the_plain_means_and_kappas(write, summary):
    rows = made_up()
    found = summary(write(rows))
    for split, figures in ((None, found), *found["splits"].items()):
        chosen = [row for row in rows if split in (None, row[-1])]
        for column, scale in enumerate(SCALES, 3):
            scores = np.reshape([row[column] for row in chosen], (-1, 2, 3))  # (items, systems, raters)
            assert figures["kappa"][scale] == pytest.approx(statsmodels_kappa(scores.reshape(-1, 3)))
            assert figures["means"]["Zoë"][scale] == pytest.approx(scores[:, 1].mean())
            low, high = figures["intervals"]["Zoë"][scale]
            assert low < scores[:, 1].mean() < high
        own = np.reshape([row[3:8] for row in chosen if row[1] == "CNTF"], (-1, 3, 5)).swapaxes(1, 2).reshape(-1, 3)
        assert figures["system_kappa"]["CNTF"] == pytest.approx(statsmodels_kappa(own))
    assert list(found["splits"]) == ["seen", "unseen"]


def test_kappa_is_undefined_when_every_rating_is_2(write, summary, crowd):
    path = write([[*row[:3], 2, 2, 2, 2, 2] for row in made_up()][1:], HEADER[:-1])
    found = summary(path)
    assert found["kappa"] == found["alpha"] == dict.fromkeys(SCALES)
    assert found["agreement"] == dict.fromkeys(SCALES, 1)
    assert found["means"]["CNTF"] == dict.fromkeys(SCALES, 2)
    assert "| Fluency | all | undefined | undefined | 1.000 |" in crowd("report", path, "--format", "markdown")


@pytest.mark.parametrize("missing", ["row", "cell"])
def test_an_incomplete_item_is_named_and_not_miscounted(write, summary, crowd, missing):
    rows = made_up()
    scores = np.reshape([row[3] for row in rows], (-1, 3))
    path = write(rows[1:] if missing == "row" else [[*rows[0][:3], "", *rows[0][4:]], *rows[1:]])
    found = summary(path)
    assert found["kappa"]["fluency"] == pytest.approx(statsmodels_kappa(scores[1:]))
    assert found["means"]["CNTF"]["fluency"] == pytest.approx(np.mean([scores[0, 1:].mean(), *scores[2::2].mean(1)]))
    assert found["incomplete"] == [{"split": "seen", "item": "i0", "system": "CNTF", "raters": 2, "usual": 3}]
    assert "item i0 (seen, CNTF) has 2 of 3" in crowd("report", path)


def test_paired_tests_tell_a_real_gap_from_none_on_the_shared_items(write, summary):
    fluency = {"good": 2, "twin": 2, "poor": 1}
    rows = [[item, system, "w", score, 1, 1, 1, 1] for item in range(20) for system, score in fluency.items()]
    tests = summary(write([*rows, ["only", "good", "w", 0, 1, 1, 1, 1]], HEADER[:-1]))["tests"]
    found = {(test["first"], test["second"]): test for test in tests if test["scale"] == "fluency"}
    assert (found["good", "twin"]["difference"]["value"], found["good", "twin"]["p"]) == (0, 1)
    assert found["good", "poor"]["difference"] == {"value": 1, "low": 1, "high": 1}
    assert (
        found["good", "poor"]["holm"] == pytest.approx(3 * found["good", "poor"]["p"])
        and found["good", "poor"]["p"] < 0.01
    )


def test_a_spreadsheets_file_reads_as_a_clean_one(write, summary):
    rows = made_up()
    clean = summary(write(rows))
    headings = [" ITEM", "System", "Rater", "Fluency", "ADEQUACY", "Knowledge Existence", "Correctness", "Relevance"]
    saved = [[*row[:3], *(f"{score},0" for score in row[3:8]), row[8].title(), ""] for row in rows]
    for encoding, delimiter in (("utf-8-sig", ";"), ("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")):
        body = [[], [*headings, "Split", "Comment"], *saved[:9], [""] * 9, [], *saved[9:], [""] * 9]
        found = summary(write(body, ["Ratings, May"], encoding, delimiter=delimiter))
        assert found | {"notes": []} == clean | {"notes": []}  # Notes give line numbers.


def test_repeats_case_and_replies_without_knowledge_are_read_and_noted(write, summary):
    rows = [
        ["a", "CNTF", "w", 2, 2, 0, "", "n/a"],
        ["b", "cntf", "w", 2, 2, 2, 2, 1],
        ["b", "CNTF", "w", 2, 2, 2, 2, 1],
    ]
    found = summary(write(rows, HEADER[:-1]))
    assert found["means"] == {"CNTF": dict(zip(SCALES, (2, 2, 1, 1, 0.5), strict=True))}
    assert [note.rpartition("line ")[2] for note in found["notes"]] == ["2).", "3).", "4)."]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (HEADER, [["a", "s", "w", 2, 3, 2, 2, 2, "seen"]], "line 2: adequacy is '3'"),
        (HEADER, [["a", "s", "w", 1.5, 2, 2, 2, 2, "seen"]], "line 2: fluency is '1.5'"),
        (HEADER, [["a", "", "w", 2, 2, 2, 2, 2, "seen"]], "line 2: the system is empty"),
        (HEADER, [["a", "s", "w", 2, 2, 2, 2, 2, 2, "seen"]], "10 cells under 9 headings"),
        (HEADER, [["a", "s", "w", n, 2, 2, 2, 2, "seen"] for n in (1, 2)], "lines 2 and 3"),
        (HEADER, made_up(1, range(13)), "13 systems"),
        (HEADER[:7], [], "no column relevance"),
        ([*HEADER, "Fluency"], [], "two columns are called fluency"),
        (HEADER, [], "no ratings"),
        (["a", "b"], [], "no row of headings"),
    ],
)
def test_a_mistake_is_named(write, crowd, header, rows, message):
    assert message in crowd("report", write(rows, header), fails=True)


def test_a_missing_score_is_exported_as_missing(write, crowd, tmp_path):
    path = write([["i0", "CNTF", "w0", "", 2, 2, 2, 2, "seen"]])
    crowd("export", path, "--output", tmp_path / "again.csv")
    assert read_csv(tmp_path / "again.csv").rows == read_csv(path).rows


def test_names_stay_text_in_every_form_and_come_back_from_the_export(write, crowd, tmp_path):
    systems = ["=1+1", "<script>x</script>", r"\input{x}$"]
    path = write(made_up(4, systems))
    outputs = [
        word for suffix in ("html", "tex", "csv", "md", "json") for word in ("--output", tmp_path / f"t.{suffix}")
    ]
    assert list(json.loads(crowd("report", path, "--json", "--plot", tmp_path / "t.png", *outputs))["means"]) == systems
    page = (tmp_path / "t.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and "<img" in page
    assert r"\input" not in (tmp_path / "t.tex").read_text()
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    exported = to_csv(read_csv(path))
    for text in (exported, (tmp_path / "t.csv").read_text()):
        assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(text)) for cell in row)
    (tmp_path / "again.csv").write_text(exported)
    assert exported.startswith(",".join(HEADER) + "\n") and read_csv(tmp_path / "again.csv").rows == read_csv(path).rows
    assert "would overwrite" in crowd("report", path, "--output", path, fails=True)
