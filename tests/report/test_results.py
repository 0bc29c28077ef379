"""`make results`: its recipes, and one of tiny size from training to the published page."""

import importlib.util
import shlex
from pathlib import Path

import pytest
from parlai.scripts.train_model import setup_args

ROOT = Path(__file__).parents[2]


@pytest.fixture
def results():
    spec = importlib.util.spec_from_file_location("results", ROOT / "benchmarks" / "results" / "__main__.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_every_recipe_parses_is_used_and_has_its_place_in_the_docs(results):
    recipes, page = results.RECIPES, (ROOT / "docs" / "results.md").read_text("utf-8")
    systems = {source for report in recipes["reports"].values() for source in report["systems"].values()}
    assert {source for source in systems if not source.startswith("zoo:")} == set(recipes["models"])
    assert [page.count(f"<!-- {name} -->") for name in recipes["reports"]] == [2] * len(recipes["reports"])
    for model in recipes["models"].values():
        flags = shlex.split(f"{recipes['every_model']} {model['flags']}".format_map(recipes["common"]))
        assert setup_args().parse_args(flags)["model"] in ("cntf", "dual_wgan", "transformer/generator")


def test_it_trains_reports_and_publishes(results, tmp_path, monkeypatch):
    results.RECIPES["models"] = {"tiny": {"flags": "-o kg/tiny -m cntf -t kg_demo -tstep 1 -vme 1"}}
    results.RECIPES["reports"] = {"demo": {"flags": "-t kg_demo --only --limit 3", "systems": {"Tiny": "tiny"}}}
    results.DOCS = tmp_path
    (tmp_path / "results").mkdir()
    (tmp_path / "results.md").write_text("Before.\n<!-- demo -->\nStale.\n<!-- demo -->\nAfter.\n")
    monkeypatch.setattr("sys.argv", ["results", "--runs", str(tmp_path / "runs"), "--publish"])
    results.main()
    page = (tmp_path / "results.md").read_text("utf-8")
    assert page.startswith("Before.") and page.endswith("After.\n") and "Stale" not in page
    assert "| Tiny |" in page and "| parrot |" in page
    assert "paired tests" in (tmp_path / "results" / "demo.md").read_text("utf-8")
    assert (tmp_path / "runs" / "tiny-1" / "done").exists()
