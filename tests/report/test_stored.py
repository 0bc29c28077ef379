"""Files of replies and world logs."""

import json
import statistics

import pytest
from parlai.core.metrics import F1Metric
from pytest import approx

from parlai_kg.cli import main
from parlai_kg.errors import KgError
from parlai_kg.metrics.measures import Scorer, choose
from parlai_kg.metrics.turns import Reply, Turn
from parlai_kg.report.replies import Loader, System
from parlai_kg.report.stored import StoredFile

from support import parlai, write_dialogues

F1 = "-t kg_demo --only --kg-metrics f1"
GOLD = "kg_demo (test), knowledge gold"


def parrot(turn):
    return " ".join(turn.selected)


def without(field):
    return lambda lines: [{name: value for name, value in line.items() if name != field} for line in lines]


def test_the_baselines_and_people_are_always_rows(report):
    tables = report("-t kg_demo --kg-metrics f1")
    assert list(tables) == [GOLD, "kg_demo:unseen (test), knowledge gold"]
    assert list(tables[GOLD]) == ["parrot", "echo", "constant", "human"]
    row = tables[GOLD]["parrot"]
    assert row["F1 low"] < row["F1"] < row["F1 high"]


def test_written_turns_can_be_filled_in(report, tmp_path):
    path = tmp_path / "mine.jsonl"
    assert main(["report", "-t", "kg_demo", "--write-turns", str(path)]) == 0
    assert 'line 2: "reply" must be a string' in report(f"{path} {F1}", fails=True)
    assert "may hold replies" in report(f"-t kg_demo --write-turns {path}", fails=True)
    header, *lines = map(json.loads, path.read_text().splitlines())
    filled = [header, *({**line, "reply": line["history"][-1]} for line in reversed(lines))]
    path.write_bytes("\r\n\r\n".join(map(json.dumps, filled)).encode("utf-8-sig"))
    tables = report(f"{path} -t kg_demo --kg-metrics f1")
    for title in (GOLD, "kg_demo:unseen (test), knowledge gold"):
        assert tables[title]["mine"]["F1"] == tables[title]["echo"]["F1"]


def test_written_turns_keep_their_selector_and_take_no_unknown_flag(report, tmp_path):
    path = tmp_path / "mine.jsonl"
    command = f"{F1} --limit 2 --write-turns {path} --selector tfidf"
    assert "takes --knowlege select" in report(f"{command} --knowlege select", fails=True)
    assert main(["report", *command.split(), "--knowledge", "select"]) == 0
    header, *lines = map(json.loads, path.read_text().splitlines())
    filled = [header, *({**line, "reply": " ".join(line["knowledge"])} for line in lines)]
    path.write_text("\n".join(map(json.dumps, filled)))
    rows = report(f"{path} {F1} --limit 2")["kg_demo (test), knowledge select, by TF-IDF"]
    assert rows["mine"]["F1"] == rows["parrot"]["F1"]


@pytest.mark.parametrize("edit", [without("id"), without("label")])
def test_either_ids_or_labels_align_a_file(report, demo_replies, edit):
    tables = report(f"{demo_replies('mine', parrot, {'knowledge': 'gold'}, edit)} {F1}")
    assert tables[GOLD]["mine"]["F1"] == tables[GOLD]["parrot"]["F1"]
    assert tables[f"{GOLD}: paired tests"]["mine vs parrot", "p"]["F1"] == 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:-1], "no reply to 1 of the 108 turns"),
        (lambda lines: [*lines, lines[0]], "line 109: a second reply"),
        (lambda lines: without("id")(lines[:5] + lines[6:]), "line 6: its label is not that of turn"),
        (lambda lines: without("id")(without("label")(lines)), 'line 1: a reply needs its turn\'s "id" or "label"'),
        (lambda lines: [{**lines[0], "id": lines[1]["id"]}], "line 1: its label is not that of turn"),
        (lambda lines: [{**lines[0], "id": 7}], "has no turn '7'"),
        (lambda lines: [{**lines[0], "nll": 2.0}, *lines[1:]], '"nll" for 1 of 108 turns'),
        (lambda lines: [{**lines[0], "nll": -2.0}], "negative log-likelihood"),
        (lambda lines: [{**lines[0], "candidates": [3]}], "must be a string"),
        (lambda lines: [{"setting": {"knowlege": "gold"}}, *lines], 'line 1: a setting has no "knowlege"'),
        (lambda lines: ["a reply"], "line 1: expected an object"),
        (lambda lines: [], "holds no replies"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(report, demo_replies, edit, message):
    assert message in report(f"{demo_replies('mine', parrot, edit=edit)} {F1}", fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent -t kg_demo", "absent is not a file"),
        (f"{__file__} -t kg_demo", "--write-turns"),
        ("-t convai2", "a report needs one of the tasks"),
        ("-t kg_demo --knowlege none", "takes --knowlege none"),
        ("-t kg_demo -dt train", "the test or the valid split"),
    ],
)
def test_mistaken_commands(report, arguments, message):
    assert message in report(arguments, fails=True)


def test_parlais_flags_stand_anywhere(report, demo_replies):
    assert "kg_demo (valid), knowledge none" in report(f"-dt valid --knowledge=none -bs 4 {F1}")
    assert "mine" in report(f"--triples none {demo_replies('mine', parrot, {'knowledge': 'gold'})} {F1}")[GOLD]


def test_settings_are_never_ranked_together(report, demo_replies):
    settings = {
        "a": {"knowledge": "gold"},
        "b": {"knowledge": "oracle"},
        "c": {"knowledge": "gold", "triples": "all", "triple_scope": "whole-dialogue"},
        "d": None,
    }
    files = " ".join(str(demo_replies(name, lambda turn: turn.label, setting)) for name, setting in settings.items())
    tables = {title.partition(", ")[2]: list(rows) for title, rows in report(f"{files} {F1}").items()}
    assert {title: rows[:2] for title, rows in tables.items() if "paired" not in title} == {
        "knowledge gold": ["a", "parrot"],
        "knowledge oracle, saw the answer": ["b †", "parrot †"],
        "knowledge gold, whole-dialogue triples, saw the answer": ["c †", "parrot"],
        "knowledge not stated": ["d", "parrot"],
    }
    pairs = {row[0] for title, rows in tables.items() if "paired" in title for row in rows}
    assert pairs == {"a vs parrot", "b † vs parrot †", "c † vs parrot"}


def test_seeds_are_one_row_with_a_spread(report, demo_replies):
    replies = [parrot, lambda turn: turn.user_text, lambda turn: turn.label]
    files = [demo_replies(f"s{seed}", reply, {"knowledge": "gold", "seed": seed}) for seed, reply in enumerate(replies)]
    tables = report(" ".join(f"mine={file}" for file in files) + f" {F1}")
    each, row = [tables[GOLD][name]["F1"] for name in ("parrot", "echo", "human")], tables[GOLD]["mine (3 seeds)"]
    assert (row["F1"], row["F1 spread"]) == approx((statistics.mean(each), statistics.stdev(each)))
    difference = tables[f"{GOLD}: paired tests"]["mine (3 seeds) vs parrot", "difference"]
    assert difference["F1"] == approx(row["F1"] - each[0])


def test_bold_goes_to_a_baseline_that_wins_and_never_to_people(demo_replies, capsys):
    path = demo_replies("mine", lambda turn: "", {"knowledge": "gold"})
    main(["report", str(path), *F1.split(), "--format", "markdown"])
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines() if "**" in line] == ["parrot"]


def test_a_constant_chosen_on_the_scored_file_is_marked(report, tmp_path):
    path = write_dialogues(tmp_path / "d.jsonl", [["Hi", "Hello there"]])
    (rows,) = report(f"-t kg_file --kg-file {path} --kg-metrics f1").values()
    assert rows["constant †"]["F1"] == 100
    assert "F1 low" not in rows["human"]


def test_world_logs_bring_their_own_knowledge(report, tmp_path):
    log = tmp_path / "log.jsonl"
    command = f"eval_model -m kg_baseline -t kg_demo --triples none --knowledge select --world-logs {log} -bs 5"
    evaluated = parlai(f"{command} -dt test --kg-metrics overlap")
    rows = report(f"{log} -t kg_demo --kg-metrics f1,selection_accuracy")
    title = "kg_demo (test), knowledge select"
    assert rows[title]["log"]["F1"] == rows[title]["parrot"]["F1"] == approx(100 * evaluated["f1"].value())
    assert rows[f"{title}: more overlap"]["log"]["Selection"] == approx(100 * evaluated["selection_accuracy"].value())
    parlai(f"{command} -dt valid --kg-metrics none")
    assert "line 1: this episode's labels are those of no whole dialogue" in report(f"{log} {F1}", fails=True)


def test_logged_episodes_with_the_same_labels_are_told_apart_or_refused(tmp_path):
    turns = [Turn("Hello", said, gold, episode=f"{said}{gold}") for said in ("", "Hi") for gold in ("cats", "dogs")]

    def align(*fields):
        episodes = []
        for turn in reversed(turns):
            message = {"eval_labels": ["hello"], "text": f"Pets\n{turn.user_text}", "checked_sentence": turn.gold}
            episodes.append({"dialog": [[{field: message[field] for field in fields}, {"text": turn.key}]]})
        (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, episodes)))
        return StoredFile(str(tmp_path / "log.jsonl")).align({"task": turns})["task"].replies

    assert align("eval_labels", "text", "checked_sentence") == {turn.key: Reply(turn.key) for turn in turns}
    with pytest.raises(KgError, match="line 1: this episode fits 2 dialogues"):
        align("eval_labels", "text")


def test_a_stock_teachers_shuffled_logs_and_the_anchors(datapath, tmp_path):
    log = tmp_path / "stock.jsonl"
    flags = f"-t wizard_of_wikipedia:generator -dt test -bs 16 --metrics accuracy --datapath {datapath}"
    parlai(f"eval_model -m kg_baseline {flags} --world-logs {log}")
    loader, systems = Loader(["--datapath", datapath]), map(System.parse, (str(log), "parrot", "echo"))
    logged, parrots, echoes = (loader.load(system, "kg_wow", only=True)[0] for system in systems)
    assert [reply.text for reply in logged.replies] == [reply.text for reply in parrots.replies]
    scorer = Scorer(choose("f1"), list, dict)
    for run, anchor in ((parrots, 36.2), (echoes, 13.1)):
        turns = list(zip(run.turns, run.replies, strict=True))
        ours = [scorer.count(turn, [reply])[0]["f1"][0] for turn, reply in turns]
        assert ours == approx([F1Metric.compute(reply.text, [turn.label]).value() for turn, reply in turns])
        assert round(100 * statistics.mean(ours), 1) == anchor


def test_the_two_sides_of_a_conversation_are_one_dialogue(datapath):
    turns = Loader(["--datapath", datapath]).task("kg_cmu_dog:unseen").outline
    assert len({turn.key for turn in turns}) == len(turns) == 3437
    assert len({turn.dialogue for turn in turns}) < len({turn.episode for turn in turns})


def test_a_system_given_twice_has_a_row_for_each_name(report, demo_replies):
    path = demo_replies("mine", lambda turn: turn.label)
    rows = next(iter(report(f"a={path} b={path} a={path} -t kg_demo --only --kg-metrics f1").values()))
    assert [name for name in rows if len(name) == 1] == ["a", "b"]
