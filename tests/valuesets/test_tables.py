"""The CSV reader behind every table that users supply."""

import csv
import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.memory import traced_memory
from user_input.errors import BadInput
from user_input.tables import Table

COLUMNS = {"code": ["code"], "term": ["full_term"]}
CELLS = st.text(st.sampled_from("ab07é心 ,;\t\"'\r\n"), max_size=6)


@given(
    rows=st.lists(st.fixed_dictionaries({"code": CELLS, "term": CELLS, "other": CELLS})),
    order=st.permutations(["code", "term", "other"]),
    heading=st.sampled_from(["full_term", "Full Term", " FULL-TERM "]),
    title=st.sampled_from([[], [["sep=;"]], [["Our codes, 2024"], []]]),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, rows, order, heading, title, delimiter, ending, encoding
):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
        writer.writerows([*title, [heading if name == "term" else name for name in order]])
        writer.writerows([row[name] for name in order] for row in rows)
    stripped = [{name: row[name].strip() for name in COLUMNS} for row in rows]
    assert [row for _, row in Table(path, COLUMNS)] == [
        row for row in stripped if any(row.values())
    ]


@pytest.mark.parametrize(("top", "line"), [(b"", 1), (b"code,full_term\n" + b"a,b\n" * 40, 42)])
def test_an_endless_line_is_refused_without_being_read(tmp_path, top, line):
    (path := tmp_path / "table.csv").write_bytes(top)
    os.truncate(path, 2**27)
    refusal = f"line {line}: not CSV: 131,072 characters or more"
    with traced_memory() as memory, pytest.raises(BadInput, match=refusal):
        list(Table(path, COLUMNS))
    assert memory.peak < 2**22


@pytest.mark.parametrize("pack", [gzip.compress, lambda text: text.decode().encode("utf-16")])
def test_a_file_that_is_not_plain_text_is_refused_with_the_remedy(tmp_path, pack):
    (path := tmp_path / "table.csv").write_bytes(pack(b"code,full_term\na,b\n" * 100))
    with pytest.raises(BadInput, match="unzip an archive, and save a workbook or UTF-16 text as"):
        Table(path, COLUMNS)


def test_a_pipe_is_refused_as_its_first_rows_would_be_lost(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with path.open("r+b", buffering=0) as pipe:
        pipe.write(b"code,full_term\n" + b"a,b\n" * 40)
        with pytest.raises(BadInput, match="is a pipe"):
            Table(path, COLUMNS)


def test_a_file_cut_inside_its_last_row_is_refused(tmp_path):
    (path := tmp_path / "table.csv").write_text("code,full_term\na,b\nc")
    with pytest.raises(BadInput, match="line 3: the file seems cut short"):
        list(Table(path, COLUMNS))


@pytest.mark.parametrize("rows", ["a,b\nc\n", "a,b\rc\r", "a,b\nc,", "a,b\nc\n ", "a\nc", "c"])
def test_a_row_may_lack_its_trailing_empty_cells(tmp_path, rows):
    (path := tmp_path / "table.csv").write_bytes(f"code,full_term\n{rows}".encode())
    *_, (_, last) = Table(path, COLUMNS)
    assert last == {"code": "c", "term": ""}
