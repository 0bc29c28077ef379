import gzip
import json
import re
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_kg.cli import main
from parlai_kg.conceptnet import graph as graph_module
from parlai_kg.conceptnet.graph import Edge, Graph, default_path
from parlai_kg.conceptnet.indexing import SYMMETRIC, index, load_graph
from parlai_kg.errors import KgError

ROWS = [
    ("IsA", "/c/en/otter/n/wn/animal", "/c/en/mammal/n", 2.0),
    ("IsA", "/c/en/otter", "/c/en/mammal", 3.5),
    ("RelatedTo", "/c/en/river", "/c/en/otter/n/wikt/en_1", 0.5),
    ("HasA", "/c/en/zoo", "/c/en/otter", 1.0),
    ("IsA", "/c/en/sea_otter", "/c/en/otter", 1.0),
    ("Synonym", "/c/fr/loutre", "/c/en/otter", 1.0),
    ("Synonym", "/c/en/otter/n", "/c/en/otter/v", 1.0),
    ("CapableOf", "/c/en/otter", "/c/en/fly", -1.0),
    ("dbpedia/knownFor", "/c/en/café", "/c/en/coffee", 1.0),
    ("ExternalURL", "/c/en/otter", "http://example.invalid/otter", 1.0),
]
OTTER = {("otter", "IsA", "mammal", 3.5), ("otter", "RelatedTo", "river", 0.5), ("zoo", "HasA", "otter", 1.0)}
DUMP = "".join(
    f"/a/[/r/{r}/,{h}/,{t}/]\t/r/{r}\t{h}\t{t}\t{json.dumps({'dataset': '/d/test', 'weight': w})}\n"
    for r, h, t, w in ROWS
).encode()
# The tables of conceptnet-lite 0.2.0.
LITE_SCHEMA = """
CREATE TABLE language (id INTEGER NOT NULL PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE label (id INTEGER NOT NULL PRIMARY KEY, text TEXT NOT NULL, language_id INTEGER);
CREATE TABLE concept (id INTEGER NOT NULL PRIMARY KEY, label_id INTEGER NOT NULL, sense_label TEXT NOT NULL);
CREATE TABLE relation (id INTEGER NOT NULL PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE edge (id INTEGER NOT NULL PRIMARY KEY, relation_id INTEGER NOT NULL, start_id INTEGER NOT NULL,
                   end_id INTEGER NOT NULL, etc JSON NOT NULL);
INSERT INTO language VALUES (1, 'fr'), (2, 'en');
"""

pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.fixture
def build(tmp_path):
    def run(content, *flags):
        (tmp_path / "source").write_bytes(content)
        return main(["conceptnet", "build", str(tmp_path / "source"), *flags])

    return run


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(
            "parlai_kg.cli.conceptnet.OFFICIAL_DUMP", f"http://127.0.0.1:{httpd.server_port}/dump.csv.gz"
        )
        yield tmp_path / "dump.csv.gz"
        httpd.shutdown()


@pytest.mark.parametrize("content", [DUMP, gzip.compress(DUMP), b"\xef\xbb\xbf" + DUMP.replace(b"\n", b"\r\n\r\n")])
def test_a_dump_gives_english_single_words_without_senses(build, content, capsys):
    assert build(content) == 0
    assert set(load_graph().edges("Otter")) == OTTER
    assert load_graph().edges("café") == [("café", "dbpedia/knownFor", "coffee", 1.0)]
    assert load_graph().edges("loutre") == load_graph().edges("sea otter") == load_graph().edges("zzz") == []
    assert "Left out 1 edges with a phrase" in capsys.readouterr().out


def test_phrases_are_kept_on_request_and_change_the_fingerprint(build):
    build(DUMP)
    single = load_graph()
    build(DUMP, "--multi-word", "true")
    assert load_graph().edges("sea-otter") == [("sea otter", "IsA", "otter", 1.0)]
    assert load_graph().fingerprint != single.fingerprint
    assert set(single.edges("otter")) == OTTER  # A process that has the old index open keeps it.


def test_a_conceptnet_lite_database_gives_the_same_index_as_its_dump(build, tmp_path):
    with closing(sqlite3.connect(tmp_path / "lite.db")) as database, database:
        database.executescript(LITE_SCHEMA)

        def insert(table, *values):
            return database.execute(f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})", values).lastrowid

        def concept(uri):
            _, _, language, text, *sense = uri.split("/", 4)
            return insert("concept", insert("label", text, {"fr": 1, "en": 2}.get(language)), "".join(sense))

        for relation, head, tail, weight in ROWS:
            name = re.sub("(?<=[a-z])([A-Z])", r"_\1", relation).lower()
            insert("edge", insert("relation", name), concept(head), concept(tail), json.dumps({"weight": weight}))
    assert build((tmp_path / "lite.db").read_bytes()) == 0
    from_database = load_graph().fingerprint
    build(DUMP)
    assert load_graph().fingerprint == from_database


@pytest.mark.parametrize(
    "text",
    [
        "otter\tIsA\tmammal\notter\tEats\tfish\n",
        '\ufeffOtter, IsA ,"Mammal"\r\n\r\n,,\r\notter,Eats,fish,1.0',
        "My graph\n\nObject;Note;Predicate;Subject\nmammal;;IsA;otter\nfish;mostly;Eats;otter\n",
        "# a comment\n/c/en/otter/n\t/r/IsA\t/c/en/mammal\notter\tEats\tfish\n/c/de/otter\t/r/IsA\t/c/de/tier\n",
    ],
)
def test_a_users_table_as_people_save_it(build, text):
    assert build(text.encode()) == 0
    assert set(load_graph().edges("otter")) == {("otter", "IsA", "mammal", 1), ("otter", "Eats", "fish", 1)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"otter\tIsA\tmammal\notter\tfish\n", "line 2: expected a head"),
        (b"otter\tIsA\tmammal\theavy\n", "line 1: the weight 'heavy'"),
        (b"sea otter\tIsA\tmammal\n", "--multi-word true"),
        (b"relation,tail,weight\nIsA,mammal,2\n", "line 1: the header must name"),
        (b"", "no English edges"),
        (DUMP + b"/a/[broken\n", "line 11: not a ConceptNet assertion"),
        (gzip.compress(DUMP)[:-12], "cut short or damaged"),
        (gzip.compress(DUMP)[:-8] + bytes(8), "cut short or damaged"),
        (b"SQLite format 3\0" + bytes(500), "not a whole conceptnet-lite database"),
    ],
)
def test_a_bad_source_is_named_and_leaves_the_old_index(build, content, message, capsys, empty_home):
    build(DUMP)
    assert build(content) == 1
    assert message in capsys.readouterr().err
    assert set(load_graph().edges("otter")) == OTTER
    assert sorted(path.name for path in empty_home.iterdir()) == ["conceptnet.index", "spacy"]


def test_the_source_is_never_overwritten(build, tmp_path):
    assert build(DUMP, "--out", str(tmp_path / "source")) == 1
    assert (tmp_path / "source").read_bytes() == DUMP


def test_with_no_path_the_dump_is_downloaded(server, capsys):
    assert main(["conceptnet", "build"]) == 1
    assert "404" in capsys.readouterr().err
    server.write_bytes(gzip.compress(DUMP)[:-20])
    assert main(["conceptnet", "build"]) == 1
    assert not default_path().exists()
    server.write_bytes(gzip.compress(DUMP))
    assert main(["conceptnet", "build"]) == 0
    assert "100%" in capsys.readouterr().err
    assert set(load_graph().edges("otter")) == OTTER


def test_an_address_may_give_an_uncompressed_dump(server):
    server.write_bytes(DUMP)
    assert main(["conceptnet", "build"]) == 0
    assert set(load_graph().edges("otter")) == OTTER


def test_a_missing_cut_or_foreign_index_says_how_to_build_one(build, monkeypatch):
    with pytest.raises(KgError, match=r"no commonsense index .* `parlai-kg conceptnet build`"):
        load_graph()
    build(DUMP)
    whole = default_path().read_bytes()
    for content in (whole[:-1], whole[:100], b"", b"otter\tIsA\tmammal\n"):
        default_path().write_bytes(content)
        with pytest.raises(KgError, match=r"not a whole commonsense index\. `parlai-kg conceptnet build"):
            load_graph()
    default_path().write_bytes(whole)
    monkeypatch.setattr(graph_module, "VERSION", 2)
    with pytest.raises(KgError, match="version 1, not 2"):
        load_graph()


def test_an_index_of_version_1_still_opens():
    graph = load_graph(str(Path(__file__).with_name("index-version-1")))
    assert (graph.fingerprint, graph.longest_phrase) == ("99b0abbde782df02", 2)
    assert set(graph.edges("otter")) == OTTER
    assert graph.edges("ice-cream") == [("café", "HasA", "ice cream", 1.0)]


WORDS = st.sampled_from(["a", "ab", "b", "é", "z", "日本", "\U0001f9a6", "\uff5a"])
EDGES = st.builds(Edge, WORDS, st.sampled_from(["IsA", "Synonym"]), WORDS, st.sampled_from([0.5, 1, 2]))


@given(st.lists(EDGES.filter(lambda edge: edge.head != edge.tail), min_size=1))
def test_the_index_agrees_with_a_dictionary_in_any_row_order(tmp_path_factory, edges):
    path = tmp_path_factory.mktemp("index") / "index"
    index(edges, "edges").graph.save(path)
    graph = Graph.open(path)
    assert graph.fingerprint == index(edges[::-1], "edges").graph.fingerprint
    for word in {edge.head for edge in edges} | {edge.tail for edge in edges}:
        plain = {}
        for head, relation, tail, weight in sorted(edges, key=lambda edge: edge.weight):
            if word in (head, tail):
                flip = relation in SYMMETRIC and word == tail
                plain[(tail, relation, head) if flip else (head, relation, tail)] = weight
        assert sorted(graph.edges(word)) == sorted((*triple, weight) for triple, weight in plain.items())


def test_real_rows_of_the_official_dump(real_data):
    assert main(["conceptnet", "build", str(real_data / "conceptnet" / "official-sample.csv")]) == 0
    graph = load_graph()
    assert len({edge.weight for edge in graph.edges("test")}) > 3
    assert all(re.fullmatch(r"[^/_ ]+", graph.word(number)) for number in range(graph.num_words))
