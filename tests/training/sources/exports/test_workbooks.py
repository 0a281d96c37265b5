import io
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
import xlsxwriter

from detectors.core.errors import OutvoteError
from tests.training.sources.reading import at, content, values
from training.sources.exports import workbook
from training.sources.files import read_tables
from training.sources.labels import Range, read_ranges
from training.sources.tabular.options import TableOptions

A, B = datetime(2025, 1, 2), datetime(2025, 1, 2, 6, 30)
BOILER = {"flow": [(at("2025-01-02"), 1.234), (at("2025-01-02T06:30"), 20)]}


def xlsx(finish=None, **sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
        if finish:
            finish(sheet)
    return data.getvalue()


def ods(rows):
    spaces = (
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    table = f'<office:spreadsheet><table:table table:name="Plant">{rows}</table:table></office:spreadsheet>'
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body>{table}</office:body>"
        archive.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    return data.getvalue()


def ods_row(**cells):
    kinds = {"when": ("date", "date-value"), "flow": ("float", "value")}
    typed = [(*kinds[name], cell) if cell else ("string", "string-value", name) for name, cell in cells.items()]
    row = "".join('<table:table-cell office:value-type="{}" office:{}="{}"/>'.format(*each) for each in typed)
    return f"<table:table-row>{row}</table:table-row>"


BOOKS = {
    "xlsx": xlsx(Plant=[["Boiler readings, north"], [], ["When", "flow"], [A, 1.234], [B, 20]]),
    "dates and numbers as text": xlsx(Plant=[["When", "flow"], ["2 Jan 2025", 1.234], ["2 Jan 2025 06:30", "20,0"]]),
    "details above": xlsx(Plant=[["Site:", "North"], ["When", "flow", "by"], [A, 1.234, "day"], [B, 20, "night"]]),
    "date and time apart": xlsx(Plant=[["Date", "Time", "flow"], [A, A.time(), 1.234], [A, B.time(), 20]]),
    "xls": Path(__file__).with_name("boiler.xls.gz").read_bytes(),
    "ods": ods(ods_row(when="", flow="") + ods_row(when=A.date(), flow=1.234) + ods_row(when=B.isoformat(), flow=20)),
}


@pytest.mark.parametrize("book", BOOKS)
def test_kinds_of_workbook_give_the_same_points(read, book):
    assert content(read(BOOKS[book])) == BOILER


def test_real_dates_beside_typed_ones_need_the_typed_ones_format(read):
    book = xlsx(Plant=[["When", "flow"], [A, 1.234], ["02.01.2025 06:30", 20]])
    with pytest.raises(OutvoteError, match=r"sheet 'Plant', line \d: .*--time-format"):
        read(book)
    assert content(read(book, time_format="%d.%m.%Y")) == BOILER


SHEETS = xlsx(
    lambda sheet: sheet.hide(),
    Notes=[["Exported", A], ["By", "the night shift"]],
    web1=[["time", "cpu"], [A, 1], [B, 2]],
    web2=[["time", "cpu"], [A, 3], [B, 4]],
    orders=[["time", "value"], [A, 5]],
    Outages=[["series", "start", "end"], ["orders", A, B]],
    Draft=[["time", "value"], [A, 6]],
)


def test_every_visible_sheet_of_points_is_read(read, caplog):
    assert values(read(SHEETS)) == {'cpu{sheet="web1"}': [1, 2], 'cpu{sheet="web2"}': [3, 4], "orders": [5]}
    assert "sheet 'Notes' has no" in caplog.text
    assert values(read(SHEETS, sheet=("web2", "Draft"))) == {"cpu": [3, 4], "Draft": [6]}


def test_labels_may_lie_beside_the_data(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(SHEETS)
    ranges = read_ranges(tmp_path / "book.xlsx", TableOptions(sheet=("orders",)))
    assert ranges == [Range("orders", at("2025-01-02"), at("2025-01-02T06:30"))]


def test_a_sheet_of_labels_may_be_picked(tmp_path):
    sheets = {name: [["series", "start", "end"], [name, A, B]] for name in ("east", "west")}
    (tmp_path / "book.xlsx").write_bytes(xlsx(**sheets))
    assert [each.series for each in read_ranges(tmp_path / "book.xlsx", TableOptions(sheet=("west",)))] == ["west"]


def test_workbooks_with_the_same_sheets_and_times_are_kept_apart(tmp_path):
    for name in ("east", "west"):
        (tmp_path / f"{name}.xlsx").write_bytes(xlsx(Notes=[["none"]], load=[["time", "value"], [A, 1], [B, 2]]))
    (tmp_path / "~$east.xlsx").write_text("Excel's lock")
    assert read_tables([tmp_path]).names == ['load{file="east"}', 'load{file="west"}']


def test_a_merged_name_holds_for_its_rows(read):
    rows = [["host", "time", "cpu"], [None, A, 1], [None, B, 2]]
    assert values(read(xlsx(lambda sheet: sheet.merge_range("B3:B4", "web\xa01"), Plant=rows))) == {"web 1": [1, 2]}


@pytest.mark.parametrize(
    ("book", "options", "cause"),
    [
        (xlsx(Plant=[["time", "flow"], [A, 1], [B, 2], ["Total", 3]]), {}, "sheet 'Plant', line 5: 'Total'"),
        (xlsx(Notes=[["a", "b"], [1, 2]]), {}, "sheet 'Notes' has no time column"),
        (xlsx(Plant=[]), {}, "is empty"),
        (SHEETS, {"sheet": ("web3",)}, "no sheet 'web3': its sheets are Notes, web1"),
        (SHEETS[:-200], {}, "cannot be read as a workbook"),
        (xlsx(lambda sheet: sheet.write("XFD1048576", 1), Plant=[["time"]]), {}, "[Cc]ell.* it as CSV"),
        (xlsx(lambda sheet: sheet.write("V1000000", 1), Plant=[["time"]]), {}, "over 20,000,000 cells"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_read_names_the_cause(read, book, options, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(book, **options)


def test_a_workbook_past_the_limit_of_size_is_refused(read, monkeypatch):
    monkeypatch.setattr(workbook, "LARGEST", 1000)
    with pytest.raises(OutvoteError, match="is a workbook of over"):
        read(SHEETS)
