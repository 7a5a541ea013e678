import csv
import datetime
import gzip
import io
import warnings
import zipfile

import anndata as ad
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tcbridge as tc
from tcbridge.io import _limits, _read, _text

GENES = ["NA", "007", "1-Sep", "Müller 5'UTR"]
SAMPLES = ["wt_0", "wt_30", "ko_0"]
VALUES = np.array([[1.5, -2.25, 1200, 0.125], [4, np.nan, 6.5e-7, 8], [9, 10.75, 11, 12]])
MATRIX = "gene,wt_0,wt_30,ko_0\nNA,1.5,4,9\n007,-2.25,,10.75\n1-Sep,1200,6.5e-7,11\nMüller 5'UTR,0.125,8,12\n"
SHEET = """sample,condition,time,weight
ko_0,knock out,0 min,21.5
wt_30,wild type,30 min,20
wt_0,wild type,0 min,19.25
"""
OBS = {
    "condition": ["wild type", "wild type", "knock out"],
    "time": ["0 min", "30 min", "0 min"],
    "weight": [19.25, 20, 21.5],
}


def rewritten(text, change=list, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in csv.reader(io.StringIO(rows)) if isinstance(rows, str) else rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def short_header(rows):
    return [rows[0][1:], *rows[1:]]


def numbered(rows):
    return [[number or "", *row] for number, row in enumerate(rows)]


FORMS = {
    "plain": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: rewritten(
        text, lambda rows: [[cell.replace(".", ",") for cell in row] for row in rows]
    ),
    "padded": lambda text: text.replace(",", " ,  "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xlsx": lambda text: workbook(data=f"My study\n\n{text}"),
    "write.table": lambda text: rewritten(text, short_header, delimiter=" ", quoting=csv.QUOTE_ALL),
    "short header": lambda text: rewritten(text, short_header, delimiter="\t"),
    "row numbers": lambda text: rewritten(text, numbered),
    "names last": lambda text: rewritten(text, lambda rows: [[*row[1:], row[0]] for row in rows]),
    "titles": lambda text: f"Stress study, second run\nExported,2020-01-01\n\n{text}\nSource: our lab\n",
    "close title": lambda text: f"Exported,2020-01-01,by us\n{text}",
    "padded titles": lambda text: f"Stress study,,,\n,,,\n{text},,,\nSource: our lab,,,\n",
    "comments": lambda text: '# a, "b, c, d\n#\n' + text.replace("\n", "\n\n# checked\n", 2),
    "excel hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty margins": lambda text: rewritten(text, lambda rows: [["", *row, "", ""] for row in rows]),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(name, content):
        if not isinstance(content, str | bytes):
            return content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return lambda matrix, sheet=None, **options: tc.read(
        save("matrix.txt", matrix), save("sheet.txt", sheet), **options
    )


def assert_study(adata, obs=OBS):
    np.testing.assert_array_equal(adata.X, VALUES)
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (SAMPLES, GENES)
    assert adata.obs.to_dict("list") == obs


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_study(read, form):
    assert_study(read(FORMS[form](MATRIX), FORMS[form](SHEET)))
    assert_study(read(FORMS[form](MATRIX)), obs={})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("n_genes", [0, 30_000])
def test_one_late_accent_is_decoded(read, encoding, n_genes):
    text = "gene,a,b\n" + "".join(f"g{number},1,2\n" for number in range(n_genes)) + "5 µM – é,1,2\n"
    assert read(text.encode(encoding)).var_names[-1] == "5 µM – é"


@given(
    st.lists(st.text("aB1 ,;\"'µ-.", max_size=6), min_size=2, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([0, 5_000]),
    st.data(),
)
def test_names_and_every_digit_survive_either_parser(read, stems, delimiter, arrow_columns, data):
    names = [f"g{stem}{number}" for number, stem in enumerate(stems)]
    triple = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3)
    values = [[0.25, 1, 2]] + [data.draw(triple) for _ in names[1:]]
    rows = [["gene", *SAMPLES], *([name, *row] for name, row in zip(names, values, strict=True))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_text, "_MOST_ARROW_COLUMNS", arrow_columns)
        adata = read(rewritten("", lambda _: rows, delimiter=delimiter))
    assert adata.var_names.tolist() == names
    assert adata.X.T.tolist() == values


def test_samples_in_rows(read):
    transposed = rewritten(MATRIX, lambda rows: zip(*rows, strict=True))
    assert_study(read(transposed, SHEET))
    assert_study(read(transposed, samples_in="rows"), obs={})
    assert_study(read(transposed.replace("gene", "Sample ID")), obs={})
    adata = read("sample,Condition,time,Actb\na,wt,0,1.5\nb,wt,2,2.5\n")
    assert (adata.obs["time"].tolist(), adata.var_names.tolist()) == ([0, 2], ["Actb"])


def test_a_wide_table_is_not_guessed_at(read):
    wide = pd.DataFrame(np.ones((2, 300)), index=["a", "b"]).add_prefix("g").to_csv()
    with pytest.raises(tc.InputError, match="samples_in"):
        read(wide)
    with pytest.warns(tc.TcbridgeWarning, match="2 genes and 300 samples"):
        read("gene" + wide)


@pytest.mark.parametrize("spelling", ["NA", "N/A", "n/a", "NaN", "null", "None", "#N/A", "-", ".", " "])
def test_missing_values(read, spelling):
    assert_study(read(MATRIX.replace(",,", f",{spelling},")), obs={})


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        ("1,234\t12\t1,234,567", None, [1234, 12, 1234567]),
        ("1.234\t0,5\t−1 000", None, [1234, 0.5, -1000]),
        ("1,234\t0,123\t7", None, [1.234, 0.123, 7]),
        ("1,234;2,500;7,125", None, [1.234, 2.5, 7.125]),
        ("1.234\t2.500\t7.125", None, [1.234, 2.5, 7.125]),
        ("1,234;12;7", ".", [1234, 12, 7]),
        ("1.234;12;7", ",", [1234, 12, 7]),
    ],
)
def test_decimal_marks(read, cells, decimal, expected):
    delimiter = ";" if ";" in cells else "\t"
    adata = read(delimiter.join(["gene", "a", "b", "c\ng", cells]), decimal=decimal)
    assert adata.X.ravel().tolist() == expected


def test_feature_counts(read):
    adata = read(
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\t/run/wt-0.sorted.bam\t/run/ko-0.bam\n"
        "A\t1;1;1\t10;50;90\t20;60;99\t+;+;+\t32\t5\t7\nB\t2\t100\t200\t-\t101\t0\t3\n",
        "library,time\nko-0,1\nwt-0,0\n",
    )
    assert adata.to_df().to_dict("index") == {"wt-0": {"A": 5, "B": 0}, "ko-0": {"A": 7, "B": 3}}
    assert list(adata.var) == ["Chr", "Start", "End", "Strand", "Length"]
    assert (adata.var["Length"].tolist(), adata.var["Strand"].tolist()) == ([32, 101], ["+;+;+", "-"])


SERIES = (
    '!Series_title\t"Stress, over time; yeast"\n!Series_summary\t"Long, long text"\n\n'
    '!Sample_title\t"early"\t"late"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
    '!Sample_characteristics_ch1\t"time: 0 min"\t"strain: wt"\n'
    '!Sample_characteristics_ch1\t"strain: wt"\t"Time: 30 min"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n{}!series_matrix_table_end\n'
)
SERIES_OBS = {"title": ["early", "late"], "time": ["0 min", "30 min"], "strain": ["wt", "wt"]}


def test_geo_series_matrix(read):
    adata = read(SERIES.format('"1007_s_at"\t7.5\tnull\n"117_at"\t8\t9.25\n'))
    np.testing.assert_array_equal(adata.X, [[7.5, 8], [np.nan, 9.25]])
    assert adata.obs.to_dict("list") == SERIES_OBS


def test_a_series_matrix_without_values_serves_as_the_sheet(read):
    with pytest.raises(tc.InputError, match="supplementary file"):
        read(SERIES.format(""))
    adata = read("gene,early,late\nA,1,2\n", SERIES.format(""))
    assert adata.obs.to_dict("list") == {"sample": ["GSM1", "GSM2"], **SERIES_OBS}


def test_annotation_columns_go_to_var(read):
    text = "id,symbol,Entrez ID,score,a,b,note\n1,A,10,0.5,1,2,\n2,B,11,0.25,3,4,checked\n"
    adata = read(text, annotations="Score")
    assert (adata.obs_names.tolist(), list(adata.var)) == (
        ["a", "b"],
        ["symbol", "Entrez ID", "score", "note"],
    )


def test_repeated_names_lose_no_row(read):
    with pytest.warns(tc.TcbridgeWarning, match="3 got a number"):
        adata = read("gene,a,b\n,-,-\nA,1,0\nA,2,0\nA-1,3,0\n,4,0\nA,5,0\n")
    assert adata.to_df().loc["a"].to_dict() == {"A": 1, "A-2": 2, "A-1": 3, "unnamed-1": 4, "A-3": 5}
    assert adata.var["original_name"].tolist() == ["A", "A", "A-1", "", "A"]


def test_totals_are_not_genes(read):
    with pytest.warns(tc.TcbridgeWarning, match="'__no_feature', 'Total' are totals"):
        assert_study(read(MATRIX + "__no_feature,1,2,3\nTotal,4,5,6\n", SHEET))


def test_a_row_of_times_is_pointed_out(read):
    with pytest.warns(tc.TcbridgeWarning, match="'Time' were read as genes"):
        read("gene,a,b\nTime,0,2\nA,1,2\n")


def test_worksheets(read):
    book = workbook(
        counts=[["gene", 1, 2], [7, 0.1, 3], [datetime.date(2020, 9, 1), 4, 5]], design="id,t\n2,5\n1,0"
    )
    with pytest.warns(tc.TcbridgeWarning, match="first was read|dates as gene names") as caught:
        adata = read(book, book, samples_worksheet="design")
    assert len(caught) == 2
    assert (adata.obs["t"].to_dict(), adata.var_names[0], adata.X[0, 0]) == ({"1": 0, "2": 5}, "7", 0.1)
    with pytest.raises(tc.InputError, match="'counts', 'design'"):
        read(book, worksheet="other")


def test_a_merged_label_covers_its_rows(read):
    book = openpyxl.load_workbook(io.BytesIO(workbook(design=SHEET)))
    book["design"].merge_cells("B3:B4")
    book.save(out := io.BytesIO())
    assert_study(read(MATRIX, out.getvalue()))


def test_an_untidy_sheet(read):
    sheet = " Condition ,SAMPLE, Time\ncontrol ,WT_30 ,30\nControl, Ko_0,0\nCONTROL,wt_0,0\nCONTROL,wt_0,0\n"
    with pytest.warns(tc.TcbridgeWarning, match="'CONTROL', 'Control', 'control' were read as one"):
        assert_study(read(MATRIX, sheet), obs={"Condition": ["CONTROL"] * 3, "Time": [0, 30, 0]})


def test_labels_that_look_like_numbers_or_gaps_stay_labels(read):
    sheet = "sample,mouse,cage,drug,dose\nwt_0,1.1,007,None,none\nwt_30,1.10,7,-,1\nko_0,1.2,8,NA\n"
    assert read(MATRIX, sheet).obs.fillna("gap").to_dict("list") == {
        "mouse": ["1.1", "1.10", "1.2"],
        "cage": ["007", "7", "8"],
        "drug": ["None", "-", "gap"],
        "dose": ["none", "1", "gap"],
    }


@pytest.mark.parametrize(
    ("header", "sheet"),
    [
        ("1,2", ",sample,t\n1,2,late\n2,1,early\n"),
        ("a,A", "name,t\nA,late\na,early\n"),
        ("X0h.a,X2h.a", "name,t\n2h-a,late\n0h-a,early\n"),
        ("a,b", pd.DataFrame({"t": ["late", "early"]}, index=["b", "a"])),
        ("1,0", pd.DataFrame({"sample": [1, 0], "t": ["early", "late"]})),
    ],
)
def test_samples_get_their_own_rows(read, header, sheet):
    assert read(f"gene,{header}\nA,1,2\n", sheet).obs["t"].tolist() == ["early", "late"]


def test_unmatched_samples_can_be_left_out(read):
    with pytest.warns(tc.TcbridgeWarning, match="matrix.txt: 'ko_0'.*sheet.txt.*'ko_1'"):
        adata = read(MATRIX, SHEET.replace("ko_0", "ko_1"), drop_unmatched=True)
    np.testing.assert_array_equal(adata.X, VALUES[:2])
    assert adata.obs["weight"].tolist() == OBS["weight"][:2]


@pytest.mark.parametrize(
    ("matrix", "sheet", "message"),
    [
        (MATRIX.replace("10.75", "high"), None, r"matrix.txt, row 3, column 'ko_0': 'high' is not a number"),
        ("# note\n\n" + MATRIX.replace("10.75", "-Inf"), None, r"row 5, column 'ko_0': '-Inf' is infinite"),
        (MATRIX.replace("10.75", "1e999"), None, "is infinite"),
        ("gene,wt_0,wt_30,ko_0\nA,1,2,failed\n", SHEET, "'failed' is not a number"),
        (MATRIX[:-4], None, "row 5 .*has 3 cells, but the header has 4"),
        (MATRIX.replace("10.75", "10,75"), None, "row 3 .*has 5 cells"),
        (MATRIX.replace("007", '"007').replace("1-Sep", '1-Sep"'), None, "row 3.*quote"),
        (MATRIX.replace("ko_0", "wt_0"), None, "several columns for the samples 'wt_0'"),
        (MATRIX.replace("ko_0", ""), None, "after 'wt_30' has no sample name"),
        (MATRIX.replace(",ko_0", ""), None, "has 4 cells, but the header has 3"),
        (MATRIX + "Actb 1 2 3\n", None, "row 6 .*has 1 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n", None, "no column of names"),
        ("A1BG,26,18\nA2M,3,4\n", None, "no header"),
        ("gene\ta\tb\nA\t1,234\t12\n", None, "'1,234' could have a decimal mark or a thousands"),
        ("gene\ta\tb\nA\t1.234\t12\n", None, "'1.234' could have a decimal mark or a thousands"),
        ("gene;a;b\nA;1,5;2,5\nB;1.5;2\n", None, "row 3, column 'a': '1.5' does not fit"),
        ("", None, "holds no table"),
        ("gene,a,b\n", None, "no values"),
        (bytes(range(256)), None, "is not text"),
        (gzip.compress(MATRIX.encode(), mtime=0)[:-12], None, "incomplete gzip"),
        (b"PK\x03\x04 cut short", None, "not a readable xlsx"),
        (SHEET.replace("weight", "replicate"), MATRIX, "expression table first"),
        (MATRIX, SHEET.replace("ko_0", "ko_1"), "Only in .*matrix.txt: 'ko_0'. Only in .*sheet.txt.*'ko_1'"),
        (MATRIX, SHEET + "extra,a,b,1\n", "Only in .*sheet.txt.*'extra'"),
        (MATRIX, "sample,time\nx,0\ny,1\n", "No column of .*sheet.txt holds the sample names"),
        (MATRIX, SHEET + "ko_0,other,0 min,1\n", "same sample in different ways: 'ko_0'"),
        (MATRIX, SHEET.replace("weight", "Time"), "same header more than once"),
        ("gene,cd4+,b\nA,1,2\n", "sample,t\ncd4-,0\nb,1\n", "do not match"),
    ],
    ids=lambda value: None if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_name_the_place_and_cause(read, matrix, sheet, message):
    with pytest.raises(tc.InputError, match=message):
        read(matrix, sheet)


@given(st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, data):
    def damaged(text):
        at = data.draw(st.integers(0, len(text)))
        return (
            text[:at]
            + data.draw(st.text(',;"\n#\t x', max_size=3))
            + text[at + data.draw(st.integers(0, 60)) :]
        )

    with warnings.catch_warnings(action="ignore", category=tc.TcbridgeWarning):
        try:
            adata = read(damaged(MATRIX), data.draw(st.sampled_from([None, SHEET, damaged(SHEET)])))
        except tc.InputError as error:
            message = str(error)
        else:
            assert adata.obs_names.is_unique
            assert adata.var_names.is_unique
            return
    assert ".txt" in message


@pytest.mark.parametrize(
    ("unit", "form"),
    [("bytes", "plain"), ("bytes", "gzip"), ("bytes", "xlsx"), ("rows", "plain"), ("cells", "plain")],
)
def test_size_limits(read, monkeypatch, unit, form):
    content = FORMS[form]("gene,a,b\n" + "A,1,2\n" * 2_000)
    monkeypatch.setitem(_limits.LIMITS, unit, len(content) if form != "plain" else 1_000)
    with pytest.raises(tc.InputError, match=f"too large.* {unit}"):
        read(content)


def test_a_large_gzip_file_is_read_whole(read, monkeypatch):
    monkeypatch.setattr(_text, "_UNMEASURED_BYTES", 10)
    assert_study(read(FORMS["gzip"](MATRIX), SHEET))


def test_a_stray_cell_far_away_is_refused_before_it_takes_memory(read):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "gene", 1
    book.save(out := io.BytesIO())
    with pytest.raises(tc.InputError, match="worksheet cells"):
        read(out.getvalue())


def test_a_zip_archive_is_not_a_workbook(read):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("matrix.csv", MATRIX)
    with pytest.raises(tc.InputError, match="unpack it"):
        read(out.getvalue())


@pytest.mark.parametrize("name", ["study.h5ad", "study.zarr"])
@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated metadata)")
def test_stores_take_a_sheet(read, tmp_path, name, backed):
    stored = read(MATRIX)
    stored.obs["Time"] = "stale"
    (stored.write_zarr if "zarr" in name else stored.write_h5ad)(tmp_path / name)
    adata = read(tmp_path / name, SHEET, backed=backed)
    assert isinstance(adata.X, np.ndarray) != backed
    assert_study(adata)


def test_cells_take_the_row_of_their_sample(read, tmp_path):
    obs = pd.DataFrame({"Sample": ["ko_0", "wt_0", "ko_0", "wt_30"]}, index=list("abcd"))
    tc.io.write_h5ad(ad.AnnData(np.eye(4), obs=obs), tmp_path / "cells.h5ad")
    adata = read(tmp_path / "cells.h5ad", SHEET)
    assert adata.obs["weight"].to_dict() == {"a": 21.5, "b": 19.25, "c": 21.5, "d": 20}
    assert adata.obs["Sample"].tolist() == obs["Sample"].tolist()


def test_r_files_go_to_their_reader(read, tmp_path, monkeypatch):
    (path := tmp_path / "study.RData").write_text(MATRIX)
    monkeypatch.setattr(
        _read.pkgutil, "resolve_name", {"tcbridge.r:read_r_object": lambda _: read(MATRIX)}.get
    )
    assert_study(tc.read(path, pd.read_csv(io.StringIO(SHEET))))


def test_paths_that_cannot_be_read(tmp_path):
    (tmp_path / "text.h5ad").write_text(MATRIX)
    for name, message in {
        "absent.csv": "does not exist",
        ".": "Cannot read",
        "text.h5ad": "as AnnData",
    }.items():
        with pytest.raises(tc.InputError, match=message):
            tc.read(tmp_path / name)


def test_public_data_sets_match_pandas(data_dir):
    sheets = sorted(data_dir.glob("*/samples.csv"))
    assert sheets
    for sheet in sheets:
        adata = tc.read(matrix := sheet.with_name("expression.csv.gz"), sheet)
        expected = pd.read_csv(matrix, index_col=0, nrows=300)
        np.testing.assert_allclose(adata.X[:, :300], expected.T, rtol=1e-12)
        assert adata.obs["time"].to_dict() == pd.read_csv(sheet, index_col="sample")["time"].to_dict()


def test_numbered_samples_are_not_paired_by_a_guess(tmp_path):
    (tmp_path / "values.csv").write_text("gene,1,2,3\ng1,5,6,7\ng2,1,2,4\n")
    sheet = pd.DataFrame({"mouse": [3, 1, 2], "tube": [1, 2, 3], "time": [0, 10, 20]}, index=list("abc"))
    with pytest.raises(tc.InputError, match="'mouse', 'tube' could hold the sample names"):
        tc.read(tmp_path / "values.csv", sheet)
    for header in ("sample", "ID"):
        adata = tc.read(tmp_path / "values.csv", sheet.rename(columns={"tube": header}))
        assert list(adata.obs["time"]) == [0, 10, 20]
