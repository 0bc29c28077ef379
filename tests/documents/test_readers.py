import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_kg.documents.index import Documents
from parlai_kg.documents.markup import read_html, read_markdown
from parlai_kg.documents.outline import MAX_SENTENCE_CHARS, outline
from parlai_kg.documents.plain import read_plain
from parlai_kg.errors import KgError

NOTES = """Harbour Club

Dr. Lee founded the club, which is well-
known along the coast. Its mainte-
nance is free. Zoë\u2019s café is open.

Fees
Adults: €40 a year
Children: free
"""
MARKDOWN = """---
title: "Kestrel K2"
tags: [kitchen]
---
The **K2** is a [cordless kettle](https://example.org/k2 "Shop") from
the U.S. Midwest. It weighs 3&nbsp;kg. ![photo](k2.png)
<!-- Draft. -->

- [Plans](#plans)

## Plans

| Plan | Price | Seats |
|---|---|---|
| Basic | $9. No tax. | 3 |
| *Pro* | | 10 |

### Care ###

```sh
# descale
kettle --now
```

1. Run open <file>. It costs ~~$5~~ $4.
2. Wait.
   - It clicks.
"""
PAGE = """<!DOCTYPE html>
<html><head><title>Hours | Otter Café</title><style>p { color: red }</style></head>
<body><nav><a href="/">Home</a></nav><div class="top navbar">Shop</div><script>say("Secret.")</script>
<h1>Hours<a class="headerlink" href="#h">¶</a></h1>
<p>We open on week<b>days</b> &amp; close
at five.<sup><a href="#note">[1]</a></sup> Dogs are welcome.
<p>Phone: 555 0100<br>Mail: a@example.org
<dl><dt>Owner<dd>Zo&euml; Marsh</dl>
</body></html>
<p>Added later.
"""


def test_text(read):
    assert read("notes.txt", NOTES) == [
        ("Dr. Lee founded the club, which is well-known along the coast.", "Harbour Club", "notes.txt, line 3"),
        ("Its maintenance is free.", "Harbour Club", "notes.txt, line 4"),
        ("Zoë\u2019s café is open.", "Harbour Club", "notes.txt, line 5"),
        ("Adults: €40 a year", "Harbour Club: Fees", "notes.txt, line 8"),
        ("Children: free", "Harbour Club: Fees", "notes.txt, line 9"),
    ]


def test_markdown(read):
    assert read("k.md", MARKDOWN) == [
        ("The K2 is a cordless kettle from the U.S. Midwest.", "Kestrel K2", "k.md, line 5"),
        ("It weighs 3 kg.", "Kestrel K2", "k.md, line 6"),
        ("Plan: Basic; Price: $9. No tax.; Seats: 3", "Kestrel K2: Plans", "k.md, line 15"),
        ("Plan: Pro; Seats: 10", "Kestrel K2: Plans", "k.md, line 16"),
        ("# descale kettle --now", "Kestrel K2: Plans: Care", "k.md, line 21"),
        ("Run open <file>.", "Kestrel K2: Plans: Care", "k.md, line 25"),
        ("It costs $4.", "Kestrel K2: Plans: Care", "k.md, line 25"),
        ("Wait.", "Kestrel K2: Plans: Care", "k.md, line 26"),
        ("It clicks.", "Kestrel K2: Plans: Care: Wait.", "k.md, line 27"),
    ]


def test_html(read):
    found = read("p.html", PAGE)
    assert {sentence.title for sentence in found} == {"Hours | Otter Café"}
    assert [sentence[::2] for sentence in found] == [
        ("We open on weekdays & close at five.", "p.html, line 5"),
        ("Dogs are welcome.", "p.html, line 6"),
        ("Phone: 555 0100", "p.html, line 7"),
        ("Mail: a@example.org", "p.html, line 7"),
        ("Owner: Zoë Marsh", "p.html, line 8"),
        ("Added later.", "p.html, line 10"),
    ]


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", NOTES), ("a.md", MARKDOWN), ("a.html", PAGE)], ids=lambda v: v[:6]
)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: text.replace("# P", "#\xa0P").replace("\n\n", "\n \n").rstrip().encode(),
    ],
)
def test_a_file_as_people_save_it(titled, name, text, save):
    assert titled(f"b{name.upper()}", save(text)) == titled(name, text)


@pytest.mark.parametrize(
    ("declared", "real", "text"),
    [
        ("koi8-r", "koi8-r", "Выдры плавают."),
        ("Shift_JIS", "shift_jis", "ラッコは浮く。"),
        ("ISO-8859-1", "cp1252", "It\u2019s €5."),
        ("windows-1250", "utf-8", "Crème brûlée."),
        ("utf-16", "utf-8", "Crème brûlée."),
    ],
)
def test_a_pages_own_charset(texts, declared, real, text):
    assert texts("p.htm", f'<meta charset="{declared}"><p>{text}'.encode(real)) == [text]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("<tr><th>Weight<td>3 kg<tr><th>Colour<td>red", ["Weight: 3 kg", "Colour: red"]),
        ("<tr><td>Item<td>2023<td>2024<tr><td>Tea<td>1<td>2", ["Item: Tea; 2023: 1; 2024: 2"]),
        ("<tr><td>Mon<td>9:00<td>Ann<tr><td>Tue<td>8:00<td>Bo", ["Mon: 9:00; Ann", "Tue: 8:00; Bo"]),
        (
            "<tr><th rowspan=2>Day<th colspan=2>Price<tr><th>Adult<th>Child"
            "<tr><td>Mon<td rowspan=2>$9<td>$4<tr><td>Tue<td>$5",
            ["Day: Mon; Price Adult: $9; Price Child: $4", "Day: Tue; Price Adult: $9; Price Child: $5"],
        ),
        ("<tr><td><h1>Shop</h1><td><p>We sell tea. Come in.", ["We sell tea.", "Come in."]),
        ("<p>Note.</p><tr><th>Tea<td>Cake", ["Note.", "Tea", "Cake"]),
    ],
    ids=["keys", "plain header", "no header", "spans", "layout", "stray text"],
)
def test_html_tables(texts, table, expected):
    assert texts("t.html", f"<table>{table}</table>") == expected


@pytest.mark.parametrize("gap", ["\t", " | ", "     "])
def test_a_typed_table(texts, gap):
    table = "Plan,Price,Seats\n----------\nBasic,$9,3\nFree,1\nPro,$20,10".replace(",", gap)
    assert texts("t.txt", table) == ["Plan: Basic; Price: $9; Seats: 3", "Free: 1", "Plan: Pro; Price: $20; Seats: 10"]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("faq.txt", "Q: {}\nA: {}\n"),
        ("faq.txt", "{} {}\n\n"),
        ("faq.txt", "1. {}\n\n   {}\n\n"),
        ("faq.md", "### {}\n{}\n"),
        ("faq.md", "**{}**\n{}\n\n"),
        ("faq.html", "<details><summary>{}</summary>{}</details>"),
        ("faq.html", "<dl><dt>{}<dd>{}</dl>"),
    ],
)
def test_a_question_heads_its_answer(titled, name, form):
    text = form.format("Can I return it?", "Yes. You have 30 days.") + form.format("Is it gold?", "No.")
    assert titled(name, text) == [
        ("Yes. You have 30 days.", "faq: Can I return it?"),
        ("Is it gold? No.", "faq: Is it gold?"),
    ]


def test_a_question_may_state_a_trouble(titled):
    found = titled("faq.txt", "My kettle leaks. What now?\n\nSend it back.\n\nQ: It is slow.\nA: Descale it.")
    assert ("Send it back.", "faq: My kettle leaks. What now?") in found
    assert ("Descale it.", "faq: It is slow.") in found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cats purr\nDogs bark", ["Cats purr", "Dogs bark"]),
        ("Cats purr\n\nDogs bark\n", ["Cats purr", "Dogs bark"]),
        ("The shop opens at nine on every day of the week\nBob runs it", None),
        ("Closed on bank holidays\nWe open at nine.", None),
        ("# A heading with nothing under it", ["A heading with nothing under it"]),
        ("In the box:\n- a kettle\n- a base\n\nEnjoy.", ["In the box: a kettle; a base", "Enjoy."]),
        ("Address:\n12 High Street\nLeeds", ["Address: 12 High Street; Leeds"]),
        ("Name: Ann\nPhone: 1\n\nName: Bo\nPhone: 2", ["Name: Ann; Phone: 1", "Name: Bo; Phone: 2"]),
        ("\x1b[32mIt \ufb01ts.\x1b[0m", ["It fits."]),
        ("The cafe\u0301 is open.", ["The caf\xe9 is open."]),
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_short_lines(texts, name, text, expected):
    assert texts(name, text) == (expected or text.split("\n"))


@pytest.mark.parametrize(
    ("name", "text", "titles"),
    [
        ("sea_otters.txt", "They float.", ["sea otters"]),
        ("otters/README", "They float.", ["otters"]),
        ("films.md", "Notes.\n# Jaws\nA shark.\n# Heat\nA heist.", ["films", "films: Jaws", "films: Heat"]),
        ("a.md", "# Shop\n## K2\n### Size\nIt is tall.\n## K3\nIt is new.", ["Shop: K2: Size", "Shop: K3"]),
        ("a.rst", "Shop\n====\nIt is here.\n\nK2\n---\nIt is tall.", ["Shop", "Shop: K2"]),
        ("a.md", "+++\ntitle = 'Shop'\n+++\n**Size**\n\nIt is tall.", ["Shop: Size"]),
        ("a.html", '<h2>Size<span><a href="#size">#</a></span></h2><p>It is tall.', ["a: Size"]),
        ("a.md", "---\nIt is no front matter.\n\n---\n", ["a"]),
        ("a.md", "To descale:\n\n1. Fill it.\n2. Boil it.\n\nDone.", ["a: To descale", "a: To descale", "a"]),
    ],
)
def test_titles(read, name, text, titles):
    assert [sentence.title for sentence in read(name, text)] == titles


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html"])
@pytest.mark.parametrize("unit", ["otters and owls ", "x", "It floats. "])
def test_one_huge_line(texts, name, unit):
    found = texts(name, unit * 3000)
    assert max(map(len, found)) <= MAX_SENTENCE_CHARS
    assert "".join(found).replace(" ", "") == unit.replace(" ", "") * 3000


def test_unclosed_tags_lose_nothing(texts):
    assert len(texts("a.html", "<div><font>It floats." * 500)) == 500


LINES = [
    "W",
    "W W w",
    "w w.",
    "W w?",
    "W w:",
    "W: w",
    "# W",
    "## W w",
    "- w",
    "   - W w.",
    "1. W?",
    "w | w",
    "**W**",
    "",
]


@pytest.mark.parametrize("reader", [read_plain, read_markdown, lambda text: read_html(text.replace("\n", "<br>"))])
@given(st.lists(st.sampled_from(LINES), max_size=10))
def test_every_word_ends_in_a_sentence_or_a_title(reader, lines):
    numbers = iter(range(100))
    text = re.sub(
        "[Ww]", lambda letter: f"{letter[0]}x{'abcdefghij'[(n := next(numbers)) // 10]}{n % 10}", "\n".join(lines)
    )
    found = " ".join(f"{piece.text} {title}" for piece, title in outline(reader(text), "name"))
    assert set(re.findall(r"x\w\d", found)) == set(re.findall(r"x\w\d", text))


def test_json_lines(write):
    records = [
        {"title": "Otter", "text": "Otters float. They dive.", "url": "https://example.org/otter"},
        {"Content": "Owls **hoot**.", "title": 1984, "source": None},
        {"text": "Bats\u2028click\ud83d.", "source": "Field guide"},
    ]
    lines = [*map(json.dumps, records), "", '{"text": "Cut', '{"text": null}', "[1]"]
    documents = Documents(write("birds.jsonl", "\r\n".join(lines)))
    assert list(documents) == [
        ("Otters float.", "Otter", "https://example.org/otter"),
        ("They dive.", "Otter", "https://example.org/otter"),
        ("Owls hoot.", "1984", "birds.jsonl, line 2"),
        ("Bats click.", "birds", "Field guide"),
    ]
    assert documents.problems == [
        ("birds.jsonl", 'no "text" or "content" string on line 6, 7'),
        ("birds.jsonl", "not one whole JSON object on line 5"),
    ]


def test_a_json_array_is_refused_as_one(read):
    with pytest.raises(KgError, match="a JSON array; save it with one object a line"):
        read("a.jsonl", '[\n  {"text": "It floats."},\n  {"text": "It dives."}\n]')
