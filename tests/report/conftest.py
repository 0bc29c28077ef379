import json
import shlex

import pytest

from parlai_kg.cli import main


@pytest.fixture
def report(capsys):
    """Runs `parlai-kg report`, and gives {table's title: {row's first cell: row}}. A refusal gives its message."""

    def run(arguments, fails=False):
        capsys.readouterr()
        status = main(["report", *shlex.split(arguments), "--format", "json"])
        printed = capsys.readouterr()
        assert status == fails, printed.err
        if fails:
            return printed.err
        return {
            table["title"]: {row.get("System") or (row["Pair"], row["Figure"]): row for row in table["rows"]}
            for table in json.loads(printed.out)["tables"]
        }

    return run


@pytest.fixture
def demo_replies(tmp_path):
    """Writes a file of replies to kg_demo's seen test split."""
    from parlai_kg.report.replies import Loader

    def write(name, reply, setting=None, edit=list):
        lines = [{"id": turn.key, "label": turn.label, "reply": reply(turn)} for turn in Loader().task("kg_demo").turns]
        path = tmp_path / f"{name}.jsonl"
        path.write_text("\n".join(map(json.dumps, [{"setting": setting}] * bool(setting) + edit(lines))))
        return path

    return write
