import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_kg.documents import folder, index, reading, store
from parlai_kg.documents.bm25 import Bm25
from parlai_kg.documents.index import Documents
from parlai_kg.errors import KgError


@pytest.fixture
def docs(write):
    write("shop/kettle.md", "# Kestrel K2\nIt weighs 3 kg. It is red.\n# Toaster\nIt weighs 2 kg.")
    return write("otters.txt", "Otters float.").parent


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are read."""
    names, read_file = [], reading.read_file
    monkeypatch.setattr(index, "read_file", lambda *given: names.append(given[1]) or read_file(*given))
    return names


def found(documents, question):
    return [documents[number].text for number, _ in documents.recall({question: 1}, 10)]


def test_a_sentence_is_found_by_its_title(docs):
    documents = Documents(docs)
    assert [sentence.source for sentence in documents][::3] == ["otters.txt, line 1", "shop/kettle.md, line 4"]
    assert found(documents, "What does the Kestrel weigh?")[0] == "It weighs 3 kg."
    assert found(documents, "What do toasters weigh?") == ["It weighs 2 kg.", "It weighs 3 kg."]
    assert found(documents, "Is it an owl?") == found(documents, "") == []
    assert documents.recall({"otter": 0.1, "toaster": 1}, 1)[0][0] == 3
    assert documents.recall({"otter": 1, "toaster": 0.1}, 1)[0][0] == 0


def test_a_repeated_sentence_keeps_its_place_and_is_found_once(write):
    documents = Documents(write("a.txt", "Otters float. Owls hoot. Otters float."))
    assert len(documents) == 3
    assert found(documents, "otters") == ["Otters float."]


def test_only_stop_words(write):
    assert found(Documents(write("a.txt", "It is.")), "Is it an otter?") == []


@given(
    st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=5), min_size=1, max_size=8),
    st.dictionaries(st.sampled_from("abcde"), st.sampled_from([0.0, 0.5, 1.0])),
    st.integers(0, 9),
)
def test_bm25_equals_its_formula(rows, weights, count):
    def score(row, term):
        holders, repeats = sum(term in each for each in rows), row.count(term)
        idf = math.log(1 + (len(rows) - holders + 0.5) / (holders + 0.5))
        return idf * repeats / (repeats + 1.2 * (0.25 + 0.75 * len(row) * len(rows) / sum(map(len, rows))))

    scores = [sum(weight * score(row, term) for term, weight in weights.items()) for row in rows]
    best = Bm25([" ".join(row) + " " for row in rows]).best(weights, count)
    assert [value for _, value in best] == pytest.approx(sorted(filter(None, scores), reverse=True)[:count])
    assert [value for _, value in best] == pytest.approx([scores[number] for number, _ in best])


def test_only_changed_files_are_read_again(docs, write, opened):
    first = list(Documents(docs))
    opened.clear()
    documents = Documents(docs)
    assert (list(documents), documents.refresh(), opened) == (first, False, [])
    write("otters.txt", "Otters dive deep.")
    write("new/owls.html", "<p>Owls hoot.")
    assert documents.refresh()
    assert found(documents, "otters") + found(documents, "owls") == ["Otters dive deep.", "Owls hoot."]
    (docs / "shop/kettle.md").unlink()
    assert documents.refresh()
    assert list(Documents(docs)) == list(documents)
    assert (len(documents), sorted(opened)) == (2, ["new/owls.html", "otters.txt"])


def test_a_change_that_keeps_the_size_and_the_date(docs):
    documents, path = Documents(docs), docs / "otters.txt"
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # The file system's clock is coarse.
        path.write_text("Otters sleep.")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert documents.refresh()
    assert found(documents, "otters") == ["Otters sleep."]
    os.utime(path, (0, 0))
    assert not documents.refresh()


@pytest.mark.parametrize(("emptied", "cause"), [(False, "No such file"), (True, "holds no text")])
def test_a_folder_that_vanishes_keeps_serving(docs, write, capsys, emptied, cause):
    documents = Documents(docs)
    shutil.rmtree(docs)
    if emptied:
        docs.mkdir()
    assert not documents.refresh() and not documents.refresh()
    assert found(documents, "otters") == ["Otters float."]
    said = capsys.readouterr().err
    assert cause in said and said.count("Still using the 4 sentences") == 1
    write("owls.txt", "Owls hoot.")
    assert documents.refresh()
    assert [sentence.text for sentence in documents] == ["Owls hoot."]


def test_what_cannot_be_read_is_named_at_every_start(docs, write, capsys, monkeypatch):
    write("photo.JPG", b"\xff\xd8")
    write("binary.txt", b"PK\3\4\0\0")
    write("empty.md", " \n")
    write("part.jsonl", '{"text": "Owls hoot."}\n{')
    write("deep.html", "<div>" * 5000 + "Lost.")
    os.truncate(write("huge.txt", ""), folder.MAX_FILE_BYTES + 1)
    os.mkfifo(docs / "pipe.txt")
    (docs / "gone.txt").symlink_to("nowhere")
    secret, read_bytes = write("secret.txt", "Hush."), Path.read_bytes

    def guarded(path):  # Permissions do not stop root, who runs CI.
        if path == secret:
            raise PermissionError(13, "Permission denied")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", guarded)
    causes = {
        "binary.txt": "not a text file",
        "deep.html": "broken HTML",
        "empty.md": "no text in it",
        "gone.txt": "a broken link",
        "huge.txt": "larger than the limit of 50 MB",
        "part.jsonl": "not one whole JSON object on line 2",
        "photo.JPG": "not text, Markdown, HTML, PDF or JSON Lines",
        "pipe.txt": "neither a file nor a folder",
        "secret.txt": "permission denied",
    }
    for _ in range(2):
        documents, said = Documents(docs), capsys.readouterr().err
        assert [name for name, cause in causes.items() if f"Not read: {name}: {cause}" not in said] == []
        assert len(documents) == 5
    write("slides.pptx", "")
    assert not documents.refresh()
    assert [line.split(": ")[1] for line in capsys.readouterr().err.splitlines()] == ["slides.pptx"]


def test_many_unread_files_take_two_lines(docs, write, capsys):
    names = [write(f"{number:03}.png", "").name for number in range(200)]
    Documents(docs)
    summary, pointer = capsys.readouterr().err.splitlines()
    assert "004.png and 195 more" in summary
    listed = Path(pointer.partition("listed in ")[2].removesuffix(".")).read_text()
    assert [line.partition(":")[0] for line in listed.splitlines()] == names


def test_a_reader_that_fails_costs_one_file(docs, monkeypatch):
    monkeypatch.setattr(reading, "read_markdown", lambda text: 1 / 0)
    documents = Documents(docs)
    assert len(documents) == 1
    assert "ZeroDivisionError" in dict(documents.problems)["shop/kettle.md"]


def test_hidden_files_links_and_our_own_folder(docs, write, tmp_path, monkeypatch):
    plain = list(Documents(docs))
    monkeypatch.setenv("PARLAI_KG_HOME", str(docs / "cache"))
    write(".git/HEAD", "Hidden.")
    write("shop/.draft.md", "Hidden.")
    (tmp_path / "beside.txt").write_text("Not ours.")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/owls.txt").write_text("Owls hoot.")
    for name, target in {"shop/loop": "..", "up": "..", "a.txt": "otters.txt", "a": "shop", "z": "../more"}.items():
        (docs / name).symlink_to(target)
    documents = Documents(docs)
    assert not documents.refresh()
    assert (list(documents), documents.problems) == ([*plain, ("Owls hoot.", "owls", "z/owls.txt, line 1")], [])


def test_a_file_that_is_named_outright_may_be_hidden_and_of_any_type(texts):
    assert texts(".notes.log", "Owls hoot.") == ["Owls hoot."]


def test_a_name_that_is_not_utf_8(docs, write):
    write(os.fsdecode(b"z\xe9\n.txt"), "Owls hoot.")
    assert Documents(docs)[4] == Documents(docs)[4] == ("Owls hoot.", "z", "z .txt, line 1")


def test_no_text_is_an_error(tmp_path, write):
    with pytest.raises(KgError, match=r"--documents .*missing: No such file"):
        Documents(tmp_path / "missing")
    with pytest.raises(KgError, match=r"holds no text.\nNot read: a\.docx"):
        Documents(write("a.docx", "PK").parent)


@pytest.mark.parametrize(
    ("module", "limit", "value", "read"),
    [(folder, "MAX_FILES", 2, 0), (index, "MAX_TEXT_BYTES", 20, 0), (index, "MAX_SENTENCES", 3, 2)],
)
def test_limits(docs, monkeypatch, opened, module, limit, value, read):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(KgError, match="more than the limit of"):
        Documents(docs)
    assert len(opened) == read


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b"Otters", b"Potter"),
        lambda data: data.replace(b"documents 1", b"documents 0"),
    ],
    ids=["empty", "cut", "changed", "old"],
)
def test_a_broken_or_old_index_is_built_again(docs, opened, damage):
    first, path = list(Documents(docs)), store.index_file(docs)
    assert path.stat().st_mode & 0o077 == 0
    path.write_bytes(damage(path.read_bytes()))
    assert list(Documents(docs)) == list(Documents(docs)) == first
    assert len(opened) == 4


def test_a_cache_that_cannot_be_written(docs, monkeypatch, capsys):
    monkeypatch.setenv("PARLAI_KG_HOME", str(docs / "otters.txt"))
    assert len(Documents(docs)) == 4
    assert "Cannot write" in capsys.readouterr().err


def test_two_processes_at_once_and_neither_needs_a_heavy_library(docs, opened):
    code = (
        "import sys; from parlai_kg.documents.index import Documents;"
        "print(len(Documents(sys.argv[1])), {'spacy', 'sklearn', 'torch', 'parlai'} & set(sys.modules))"
    )
    both = [subprocess.Popen([sys.executable, "-c", code, docs], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in both] == ["4 set()\n"] * 2
    assert (len(Documents(docs)), opened) == (4, [])
    assert not list(store.index_file(docs).parent.glob("*.partial"))


def test_a_stale_process_does_not_hide_a_change(docs, write):
    stale = Documents(docs)
    old = store.index_file(docs).read_bytes()
    write("otters.txt", "Otters dive deep.")
    Documents(docs)
    store.index_file(docs).write_bytes(old)
    assert stale.refresh()
    store.index_file(docs).write_bytes(old)
    assert Documents(docs)[0] == stale[0] == ("Otters dive deep.", "otters", "otters.txt, line 1")


def test_saving_the_index_removes_a_killed_writers_draft(docs):
    path = store.index_file(docs)
    (left := path.with_name(f".{path.name}.abcdefgh.partial")).mkdir(parents=True)
    Documents(docs)
    assert path.exists() and not left.exists()
