import pytest

from parlai_kg.documents.index import Documents
from parlai_kg.errors import KgError

PICTURE = "q 99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
LOCK = f"/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32})>> /ID [(a) (a)]"


def at(y, *lines, x=72, size=10):
    return "".join(f"BT /F {size} Tf {x} {y - 1.2 * size * n} Td ({line}) Tj ET\n" for n, line in enumerate(lines))


def pdf(*pages, title="", trailer=""):
    """A US Letter page for each content stream."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    font = "/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >> >>"
    objects = ["<</Type /Catalog /Pages 2 0 R>>", f"<</Type /Pages /Kids [{kids}] /Count {len(pages)}>>"]
    objects.append(f"<</Title ({title})>>")
    for page in pages:
        objects.append(f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {font} /Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(page)}>>\nstream\n{page}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1} /Root 1 0 R /Info 3 0 R {trailer}>>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + end).encode()


def test_a_manual(read):
    pages = [
        at(680, "Kestrel K2", size=20)
        + at(650, "The K2 is a well-", "known kettle with a long war-", "ranty. It is sold in", "France and Spain.")
        + at(580, "Care", size=14)
        + at(560, "Descale it every six weeks, or when you see"),
        at(680, "white flakes. It weighs 3 kg."),
        at(680, "Returns", size=14) + at(660, "Send it back."),
    ]
    framed = [at(760, "Acme, phone 555") + page + at(30, f"Page {n} of 3") for n, page in enumerate(pages, 1)]
    assert read("m.PDF", pdf(*framed, title="Microsoft Word - draft3.docx")) == [
        ("Acme, phone 555", "Kestrel K2", "m.PDF, page 1"),
        ("The K2 is a well-known kettle with a long warranty.", "Kestrel K2", "m.PDF, page 1"),
        ("It is sold in France and Spain.", "Kestrel K2", "m.PDF, page 1"),
        ("Descale it every six weeks, or when you see white flakes.", "Kestrel K2: Care", "m.PDF, page 1"),
        ("It weighs 3 kg.", "Kestrel K2: Care", "m.PDF, page 2"),
        ("Send it back.", "Kestrel K2: Returns", "m.PDF, page 3"),
    ]


def test_a_comment_in_code_is_no_heading(titled):
    page = at(680, "Care", size=14) + at(660, "# Do not edit") + at(620, "Descale it every six weeks.")
    assert titled("m.pdf", pdf(at(720, "K2", size=20) + page))[-1] == ("Descale it every six weeks.", "K2: Care")


def test_a_table_with_a_wrapped_and_an_empty_cell(titled):
    page = at(680, "Choose the plan that suits you best.")
    page += at(660, "Plan") + at(660, "Support", x=150) + at(660, "Seats", x=250)
    page += at(640, "Basic") + at(640, "By mail on", "weekdays", x=150) + at(640, "3", x=250)
    page += at(610, "Pro") + at(610, "10", x=250) + at(590, "Enjoy.") + at(570, "All of the prices include tax.")
    assert titled("a.pdf", pdf(page, title="Prices")) == [
        ("Choose the plan that suits you best.", "Prices"),
        ("Plan: Basic; Support: By mail on weekdays; Seats: 3", "Prices"),
        ("Plan: Pro; Seats: 10", "Prices"),
        ("Enjoy.", "Prices"),
        ("All of the prices include tax.", "Prices"),
    ]


def test_a_fact_that_two_pages_share_is_no_header(titled):
    pages = [at(740, name, size=14) + at(715, "Colour: red") + at(680, "It boils water.") for name in ("Ace", "Max")]
    assert [title for text, title in titled("k.pdf", pdf(*pages)) if text == "Colour: red"] == ["k: Ace", "k: Max"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf(at(600, "Hello."), trailer=LOCK), "an encrypted PDF"),
        (pdf(PICTURE), "no text, such as a scan"),
        (pdf(at(600, "Hello."))[:90], "a broken PDF"),
        (b"", "a broken PDF"),
    ],
    ids=["encrypted", "scanned", "cut", "empty"],
)
def test_a_pdf_that_cannot_be_read(read, content, cause):
    with pytest.raises(KgError, match=rf"a\.pdf: .*{cause}"):
        read("a.pdf", content)


def test_a_scanned_page_is_named_and_a_blank_one_is_not(write):
    documents = Documents(write("a.pdf", pdf(at(600, "Hello."), "", PICTURE)))
    assert len(documents) == 1
    assert documents.problems == [("a.pdf", "only pictures on page 3; run OCR if they hold text")]
