import asyncio

import pytest

from parlai_kg import language
from parlai_kg.errors import KgError


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    async def download(name, target):
        target.mkdir()

    monkeypatch.setenv("PARLAI_KG_HOME", str(tmp_path))
    monkeypatch.setattr(language, "_fetch", download)
    return lambda: language.model_folder.__wrapped__("en_made_up")


def test_a_model_is_fetched_at_first_use(fetch):
    assert fetch().is_dir()


def test_a_model_is_fetched_inside_a_notebooks_event_loop(fetch):
    async def cell():
        return fetch()

    assert asyncio.run(cell()).is_dir()


def test_a_home_that_cannot_be_written_is_named(fetch, tmp_path):
    (tmp_path / "spacy").touch()
    with pytest.raises(KgError, match="Set PARLAI_KG_HOME"):
        fetch()
