"""mode: csv"""

import csv
import gzip
import io
import random

import pytest

from support.preview import Preview

ROWS = [["sku", "name", "price"], ["007", "Café, \"strong\"", "1,50"], ["8", "two\nlines", "2,00"],
        ["9", "a;b|c", "3,25"]]
ITEMS = [dict(zip(ROWS[0], row)) for row in ROWS[1:]]


@pytest.fixture
def preview(tmp_path):
    return Preview(tmp_path, "csv")


def written(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


SAVED = {
    "clean": written(ROWS),
    "semicolons": written(ROWS, delimiter=";"),
    "bars": written(ROWS, delimiter="|"),
    "all quoted": written(ROWS, delimiter=";", quoting=csv.QUOTE_ALL),
    "bom": written(ROWS).encode("utf-8-sig"),
    "utf-16": written(ROWS, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252": written(ROWS).encode("cp1252"),
    "crlf": written(ROWS).replace("\n", "\r\n"),
    "cr": written(ROWS).replace("\n", "\r"),
    "no last line end": written(ROWS).rstrip(),
    "title": "Catalogue\n\n" + written(ROWS),
    "padded title": written([["Catalogue", "", ""], [""] * 3, *ROWS], delimiter=";"),
    "title with a comma": "Prices, March\n" + written(ROWS, delimiter=";"),
    "title with the delimiter": "Prices, March\n\n" + written(ROWS),
    "facts above": "Exported:,2026-03-01,\nBy:,Ann,\n" + written(ROWS),
    "empty rows": written([[], ROWS[0], [""] * 3, ROWS[1], [], [], *ROWS[2:], [" "], [""] * 3]),
    "empty columns": written([["", *row, ""] for row in ROWS]),
    "spaces": "".join(", ".join(written([[cell]]).rstrip() for cell in row) + "\n" for row in ROWS),
    "sep line": "sep=;\r\n" + written(ROWS, delimiter=";"),
    "gzip": gzip.compress(written(ROWS).encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_spreadsheets_save_it_gives_the_items_of_a_clean_one(preview, form):
    assert preview.items(SAVED[form]) == ITEMS


@pytest.mark.parametrize("seed", range(16))
def test_seeded_files_agree_with_python(preview, seed):
    dice = random.Random(seed)
    pieces = ["a", "Zoë", "12", "1,5", " ", ",", ";", "|", "\t", '"', '""', "\n", "'", "\\", "字"]
    names = [f"c{n}" for n in range(dice.randint(2, 6))]
    rows = [["".join(dice.choices(pieces, k=dice.randint(0, 4))) for _ in names]
            for _ in range(dice.choice([1, 3, 30, 300]))]
    delimiter = ",;\t|"[seed % 4]
    text = written([names, *rows], delimiter=delimiter, lineterminator=dice.choice(["\n", "\r\n"]),
                   quoting=dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    assert preview.items(text) == [
        {name: cell for name, cell in row.items() if cell}
        for row in csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter)
        if "".join(row.values()).strip()]


@pytest.mark.parametrize("text, items", [
    ("a,a,\n1,2,3,4\n", [{"a": "1", "a_2": "2", "column_C": "3", "column_D": "4"}]),
    (",a,b\n0,x,y\n1,z,w\n", [{"column_A": "0", "a": "x", "b": "y"},
                              {"column_A": "1", "a": "z", "b": "w"}]),
    (",a,b\nk,x,y\nl,1,2\n", [{"column_A": "k", "a": "x", "b": "y"},
                              {"column_A": "l", "a": "1", "b": "2"}]),
    ('n,size\ndisk,5" wide\nnext,1\n', [{"n": "disk", "size": '5" wide'},
                                        {"n": "next", "size": "1"}]),
    ("a,b\n", []),
])
def test_odd_shapes_lose_no_cell(preview, text, items):
    assert preview.items(text) == items


def test_one_column_is_read_if_the_server_or_the_config_says_that_it_is_csv(preview, origin):
    url = origin.serve("/", "name\na;b\nc\n", headers={"Content-Type": "text/csv"})
    assert preview.items(url) == [{"name": "a;b"}, {"name": "c"}]
    assert preview.items("name\nAnn\nBo, Jr\nCy\n", "--delimiter", ",") == [
        {"name": "Ann"}, {"name": "Bo", "column_B": " Jr"}, {"name": "Cy"}]


def test_a_delimiter_can_be_set(preview):
    assert preview.items("a:b;c\n1:2;3\n", "--delimiter", ":") == [{"a": "1", "b;c": "2;3"}]
    assert preview.items("a\tb,c,d\n1\t2,3,4\n", "--delimiter", "tab")[0]["a"] == "1"
    assert "one ASCII character" in preview.error("a", "--delimiter", "ab", expect=2)


@pytest.mark.parametrize("text, words", [
    ('a,b\n1,2\n3,"cut', "row 3 of the CSV opens a quote that is never closed"),
    ('a,b\r\n"1"x,2\r\n3,"4"\r\n', "row 2 of the CSV has text after the quote"),
    ("a" + "," * 20000, "limit of 16384 columns"),
    ("a" * 2000 + ",b\n1,2", "limit of 1KiB"),
    ("Sorry, try again later\n", "plain text"),
    ("Service Unavailable\nThe database is down.\nTry again later.\n", "plain text"),
    ("Sorry, we are down.\nTry later.\nThank you, and goodbye.\n", "plain text"),
    ("error;503\nbackend down\n", "plain text"),
], ids=["cut", "stray quote", "columns", "name", "apology", "lines", "commas", "code"])
def test_a_faulty_file_gives_no_item_and_names_the_row(preview, text, words):
    assert words in preview.error(text)
