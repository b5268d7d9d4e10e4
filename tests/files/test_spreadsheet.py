import csv
import io
import logging
import re

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from everylabel import InputError
from everylabel.common.spreadsheet import is_unnamed, read_sheet
from everylabel.common.text import reading_as

seeded = settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(tmp_path / "labels.csv", ["image", "label"])

    return read


@pytest.mark.parametrize("later", ['"far"', 'about 5"', "none"])
def test_an_open_quotation_mark_is_refused_with_its_line(read, later):
    with pytest.raises(InputError, match="line 3: a quotation mark is left open"):
        read(f'image,label,note\na,owl,\nb,bat,"dark\nc,owl,\nd,bat,{later}\ne,owl,\n')


def test_a_cell_of_several_lines_is_one_cell_and_later_rows_keep_their_lines(read):
    sheet = read('image,label,note\na,owl,"dark,\nand wet"\nb,bat,5" long\n')
    assert sheet.note.to_dict() == {2: "dark,\nand wet", 4: '5" long'}


@seeded
@given(st.lists(st.lists(st.text('"ab ', max_size=3), min_size=1, max_size=2), min_size=1), st.sampled_from(",;\t"))
def test_whatever_quotation_marks_are_typed_no_row_is_lost_silently(read, caplog, rows, separator):
    caplog.clear()
    lines = [["image", "label", "note"], *([f"p{number}", *cells] for number, cells in enumerate(rows))]
    try:
        kept = read("\n".join(map(separator.join, lines))).image.tolist()
    except InputError as error:
        kept, said = [], str(error)
    else:
        said = caplog.text
    if kept != [f"p{number}" for number in range(len(rows))]:
        assert '"' in "".join(lines[int(re.search(r"line (\d+)", said)[1]) - 1])


@seeded
@given(st.lists(st.text("\"',;\t|é x", max_size=6), min_size=1), st.sampled_from(",;\t|"))
def test_what_a_spreadsheet_saves_comes_back_whole(read, labels, separator):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([("image", "label"), *enumerate(f"<{x}>" for x in labels)])
    assert read(saved.getvalue()).label.tolist() == [f"<{label}>" for label in labels]


@pytest.mark.parametrize(
    ("encoding", "label", "line"), [("cp1252", "Möwe", 3), ("cp1251", "чайка", 3), ("utf-16-le", "gull", 1)]
)
def test_another_encoding_is_refused_until_it_is_named(read, encoding, label, line):
    saved = f"image,label\na,owl\nb,{label}\n".encode(encoding)
    with pytest.raises(InputError, match=f"line {line}: .* UTF-8.*--encoding"):
        read(saved)
    with reading_as(encoding):
        assert read(saved).label[3] == label
        for ours in ("utf-8", "utf-8-sig"):  # as `convert` and `review` write them, beside the user's
            assert read(f"image,label\nb,{label}".encode(ours)).label[2] == label


def test_an_unknown_encoding_is_named():
    with pytest.raises(InputError, match='"excel" is no encoding'), reading_as("excel"):
        pass


def test_a_second_worksheet_of_labels_is_not_passed_over_in_silence(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    for sheet in (workbook.active, workbook.create_sheet()):
        sheet.append(["image", "label"])
        sheet.append([sheet.title, "owl"])
    workbook.save(tmp_path / "labels.xlsx")
    with caplog.at_level(logging.WARNING):
        assert read_sheet(tmp_path / "labels.xlsx", ["image", "label"]).image.tolist() == ["Sheet"]
    assert "several worksheets" in caplog.text


def test_nan_and_na_are_people():
    names = ["Nan", "Na", "NaN", "NA", "N/A", "nan", "", "B"]
    assert [name for name in names if not is_unnamed(name)] == ["Nan", "Na", "B"]
