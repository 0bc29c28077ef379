import pytest

from parlai_kg.documents.index import Documents


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("PARLAI_KG_HOME", str(tmp_path / "home"))


@pytest.fixture
def write(tmp_path):
    """Put a file into the folder `docs`, and return its path."""

    def write(name, content):
        path = tmp_path / "docs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    return lambda name, content: list(Documents(write(name, content)))


@pytest.fixture
def texts(read):
    return lambda name, content: [sentence.text for sentence in read(name, content)]


@pytest.fixture
def titled(read):
    return lambda name, content: [sentence[:2] for sentence in read(name, content)]
