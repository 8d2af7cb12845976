import csv
import gzip
import io
import json
import tempfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from skmlltr.cli.tables.columns import Columns, parse_fills
from skmlltr.cli.tables.features import positional_names, prediction_features, training_data
from skmlltr.cli.tables.formats import read_table
from skmlltr.cli.tables.joining import digest, read_files
from skmlltr.cli.tables.targets import targets
from skmlltr.cli.tables.values import column, numbers
from skmlltr.datasets import load_mslr

CLEAN = """qid,brand,price,promo,click
007,Café,1234.5,true,1
007,"Acme, Inc",-3.25,false,0
7,01,,true,0
12345678901234567890123,1,0.5,false,2
"""
COLUMNS = Columns(labels=["click"], categorical=["brand"])


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def saved_as(**dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


def split(path, columns=COLUMNS, **options):
    return training_data(read_files([path], columns, **options), columns)


def assert_is_clean_data(path, **options):
    X, found = split(path, **options)
    assert list(X.columns) == ["brand", "price", "promo"]
    assert X["brand"].dtype == "category"
    assert X["brand"].tolist() == ["Café", "Acme, Inc", "01", "1"]
    assert_array_equal(X["price"], [1234.5, -3.25, np.nan, 0.5])
    assert X["promo"].tolist() == [1.0, 0.0, 1.0, 0.0]
    assert found["y"].to_dict("list") == {"click": [1, 0, 0, 2]}
    assert found["qid"].tolist() == ["007", "007", "7", "12345678901234567890123"]


def refusal(action, *args, **kwargs):
    with pytest.raises(ValueError, match=r"\A[^\n]+\Z") as caught:
        action(*args, **kwargs)
    return str(caught.value)


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": saved_as(delimiter=";"),
    "pipes": saved_as(delimiter="|"),
    "quoted tabs": saved_as(delimiter="\t", quoting=csv.QUOTE_ALL),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "cell of two lines in the title, mixed ends": '"a\nb"\r\n' + CLEAN,
    "mixed ends after a quote": saved_as(quoting=csv.QUOTE_ALL).replace("\r\n", "\n", 1),
    "no last newline": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "title": "Searches, March\n\n" + CLEAN,
    "padded title": "Report,,,,\nExported,2024-03-01,,,\n,,,,\n" + CLEAN,
    "title of two lines": '"Searches\nin March"\n' + CLEAN,
    "sep line": "sep=;\n" + saved_as(delimiter=";"),
    "empty rows": CLEAN.replace("\n7", '\n\n,,,,\n;;;\n  \n"",""\n7') + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("click,", "click"),
    "padding": CLEAN.replace(",", ", ").replace(",  ", ", ").replace("007", " 007 "),
    "number spellings": CLEAN.replace("1234.5", "+1.2345E3").replace("0.5", ".50"),
    "letter case": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "index of pandas": "".join(
        f"{n or ''},{line}" for n, line in enumerate(CLEAN.splitlines(True))
    ),
    "index saved twice": "".join(
        f"{n or 'Unnamed: 0'},{line}" for n, line in enumerate(CLEAN.splitlines(True))
    ),
    "index of Dask": "".join(
        f"{n or '__null_dask_index__'},{line}" for n, line in enumerate(CLEAN.splitlines(True))
    ),
    "upper-case names": CLEAN.replace("qid,brand", "QID,Brand").replace("click", "CLICK"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "decimal commas": saved_as(delimiter=";").replace(".", ","),
    "decimal commas, thousands": saved_as(delimiter=";")
    .replace(".", ",")
    .replace("1234,", "1.234,"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    **{mark: CLEAN.replace(",,", f",{mark},") for mark in ("NULL", "nUll", "na", "NAN", " NA ")},
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_gives_the_clean_result(write, variant):
    assert_is_clean_data(write(SAME_AS_CLEAN[variant]))


def test_format_comes_from_the_name_or_the_option(write):
    assert_is_clean_data(write(gzip.compress(saved_as(delimiter="\t").encode()), "A.TSV.GZ"))
    assert_is_clean_data(write(CLEAN, "a.txt"), format="CSV")
    assert_is_clean_data(write(saved_as(delimiter="\t").encode("utf-16"), "a.txt"))
    assert read_table(write("# rows\n1 qid:1 1:2", "rank.train")).attrs["format"] == "letor"
    assert "--format" in refusal(read_table, write(CLEAN, "a.xlsx"))
    assert "'parquet'?" in refusal(read_table, write(CLEAN), format="parqet")


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "utf-16", "utf-16-le", "UTF8"])
def test_the_encoding_can_be_given(write, encoding):
    assert_is_clean_data(write(CLEAN.encode(encoding)), encoding=encoding)


def test_a_wrong_encoding_is_named(write):
    assert "--encoding" in refusal(read_table, write(CLEAN.encode("utf-16-le")))
    assert "--encoding" in refusal(read_table, write(CLEAN.encode("cp1252")), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["é", "€€€€", "Größe™ ½"])
@pytest.mark.parametrize("before", [65_529, 65_530, 200_000])
def test_a_first_accent_far_down_tells_the_encoding(write, encoding, word, before):
    path = write(f"a,b\n{'x' * before},{word}".encode(encoding))
    assert read_table(path)["b"].tolist() == [word]


def test_only_another_encoding_is_copied(write, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/absent")
    for variant in ("clean", "bom", "mixed line ends", "cr", "title", "decimal commas"):
        assert_is_clean_data(write(SAME_AS_CLEAN[variant]))
    assert_is_clean_data(write(gzip.compress(CLEAN.encode()), "a.csv.gz"))
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(write(CLEAN.encode("cp1252")))


def test_the_decimal_mark_can_be_given(write):
    content = saved_as(delimiter=";").replace(".", ",")
    assert_is_clean_data(write(content), decimal=",")
    assert "--decimal ','" in refusal(split, write(content), decimal=".")
    assert "'1.23'" in refusal(split, write(content.replace("1234,5", "1.23")), decimal=",")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1.250;0,5\n3;1\n", [1250, 3]),
        ("x;y\n1.250;0.5\n3;1\n", [1.25, 3]),
        ("x,y\n1.250,1\n3.000,1\n", [1.25, 3]),
        ("x;y\n" + "1;1\n" * 60 + "1,5;1\n", [1] * 60 + [1.5]),
        ("x;y\n1.250;1\n3.000;1\n", None),
        ('x,y\n"1,250",1\n3,1\n', None),
    ],
)
def test_other_numbers_show_the_decimal_mark(write, content, expected):
    table = read_table(write(content))
    if expected:
        assert numbers(table, "x", "").tolist() == expected
    else:
        assert "ambiguous" in refusal(numbers, table, "x", "")


def test_one_file_in_a_zip(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "download.zip", "w") as archive:
        archive.writestr("export/log.csv", CLEAN)
        archive.writestr("__MACOSX/export/._log.csv", "")
    assert_is_clean_data(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    assert "holds 2 files" in refusal(read_table, path)
    path.write_bytes(path.read_bytes()[:-30])
    assert "unzipped" in refusal(read_table, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines(write, encoding):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"qid": str})
    records = [row.dropna().to_dict() for _, row in frame.iterrows()]
    lines = "\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    assert_is_clean_data(write(lines.encode(encoding), "a.jsonl"))
    assert "as jsonl" in refusal(read_table, write(lines[:-3], "a.jsonl"))


def test_names_that_differ_only_in_case_keep_their_values(write, tmp_path):
    columns = {"Price": [1.5, 2.5], "price": [3, 4], "price_1": [5, 6], "PRICE": ["a", "b"]}
    frame = pd.DataFrame(columns)
    frame.insert(1, "nested", [{"price": [1]}, {"price": [2]}])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "a.json", orient="records", indent=2)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for path in tmp_path.iterdir():
        assert read_table(path).drop(columns="nested").to_dict("list") == columns


def test_a_key_that_changes_its_case_between_rows_is_one_column(write):
    path = write('{"Price": 1, "y": 0}\n{"price": 2.5, "y": 1}\n{"PRICE": 3, "Y": 2}\n', "a.jsonl")
    assert read_table(path).to_dict("list") == {"Price": [1, 2.5, 3], "y": [0, 1, 2]}


@pytest.mark.parametrize("first", [-5, 2**53, 2**63, 2**64, 10**40])
def test_json_ids_lose_no_digit(write, first):
    ids = [7, first, first + 1]
    path = write("".join(f'{{"qid": {id}, "x": {id}}}\n' for id in ids), "a.jsonl")
    table = read_table(path, ["qid"])
    assert list(map(str, table["qid"])) == list(map(str, ids))
    assert table["x"].tolist() == list(map(float, ids))


@pytest.mark.parametrize("content", ["", "[1, 2]\n", "{}\n", '{"a": 1}\n7\n'])
def test_json_that_is_no_table(write, content):
    assert "as jsonl" in refusal(read_table, write(content, "a.jsonl"))


SIZED = "2 1:5\n0 1:6\n1 1:7\n"


@pytest.mark.parametrize(("weights", "expected"), [("1 2 3", [1, 2, 3]), ("4\r\n5", [4, 4, 5])])
def test_a_weight_file_weighs_rows_or_queries(write, weights, expected):
    path = write(SIZED, "t.svm")
    write("2 1", "t.svm.query")
    before = digest([path])
    write(weights, "t.svm.weight")
    assert digest([path]) != before
    for source in (path, path.parent):
        X, found = split(source, Columns())
        assert list(X) == ["f1"]
        assert found["sample_weight"].tolist() == expected
    assert "sample_weight" not in split(path, Columns(drop=["weight"]))[1]
    other = write("1 qid:9 1:1\n", "u.svm")
    assert "has 'weight'" in refusal(read_files, [path, other], Columns())
    write("1", "t.svm.weight")
    assert "t.svm.weight has 1 value," in refusal(read_table, path)


@pytest.mark.parametrize("places", ["0 1 0", "1 2 1"])
def test_a_position_file_is_used_on_request_and_never_a_feature(write, places):
    path = write(SIZED, "t.svm")
    write("2 1", "t.svm.query")
    write(places, "t.svm.position")
    with pytest.warns(UserWarning, match="only with --position position"):
        X, found = split(path, Columns())
    assert (list(X), set(found)) == (["f1"], {"y", "qid"})
    assert split(path, Columns(position="position"))[1]["position"].tolist() == [1, 2, 1]


def test_json_keeps_ids_and_late_keys(write):
    line = '{"id": 9223372036854775809, "at": "2024-03-01T10:00:00"%s}\n'
    table = read_table(write(line % "" * 30_000 + line % ', "x": 2', "a.jsonl"), ["id"])
    assert table[-1:].to_dict("records") == [
        {"id": str(2**63 + 1), "at": "2024-03-01T10:00:00", "x": 2}
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n,1\n東京,2\n-,3\n", {"a": [np.nan, "東京", "-"], "b": [1, 2, 3]}),
        ("1,2\n3,4\n", {"column1": [1, 3], "column2": [2, 4]}),
        ("q;0,5\nr;1,5\n", {"column1": ["q", "r"], "column2": [0.5, 1.5]}),
        (",0,1\n0,5,6\n", {"0": [5], "1": [6]}),
        ("a\tb\nx,y,z,w\t1\n", {"a": ["x,y,z,w"], "b": [1]}),
        ('a,b\n"Pro" 27,1\n"x,2\n', {"a": ['"Pro" 27', '"x'], "b": [1, 2]}),
        ('a,b,c\n1,"x,y\nz,w",2\n', {"a": [1], "b": ["x,y\nz,w"], "c": [2]}),
        ('a,b\n"' + "x," * 6000 + '",1\n', {"a": ["x," * 6000], "b": [1]}),
    ],
    ids=[
        "odd starts",
        "no header",
        "nor words",
        "unnamed frame",
        "tags",
        "inches",
        "two lines",
        "commas",
    ],
)
def test_the_shape_of_a_table(write, content, expected):
    assert read_table(write(content)).to_dict("list") == expected


def test_the_separator_can_be_given(write):
    assert_is_clean_data(write(saved_as(delimiter=" ")), separator=" ")
    assert_is_clean_data(write(saved_as(delimiter="\t")), separator="tab")


@pytest.mark.parametrize("options", [{"encoding": "x"}, {"decimal": ";"}, {"separator": "ab"}])
def test_a_bad_option_is_named(write, options):
    assert f"--{next(iter(options))}" in refusal(read_table, write(CLEAN), **options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n\n1,2\n1,2,3\n", "row 2 has too few"),
        ("a,b,c\n1,2,3\n1,2,3\n1,2,3,4\n", "row 3 has too many"),
        ("a,b,c\n1,2,3\n1,2,500,\n", "row 2 has too many"),
        ("a,b,c\n1,2,500,\n1,2,3\n", "row 1 has too many"),
        pytest.param("a,b\n" + "1,2\n" * 30_000 + "1,2,,,5\n", "Line: 30002", id="late"),
        ("a,b\n1,2,3\n4,5,6\n", "row 1 has a value in a column without a name"),
        ("a,,b\n1,,3\n4,5,6\n", "row 2 has a value in a column without a name"),
        ('a,b\n1,"x\ny"\n2\n', "row 2 has too few"),
        ('a,b\n1,"x,y"\n2,"x\n3,y\n', "row 2 has too few"),
        ('a,b\n"x,y",1\n"x,2\ny,3\n', "never closed"),
        ('a,b\n"x\ny",1\n"x,2\ny,3\n', "never closed"),
        ('a,b\n1,"x,y"\r\n2,z\n3,"x\n4,y\n', "never closed"),
        ('"a","b"\n1,"x\n2,5" nail\n', "unterminated quote"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        pytest.param("a,b\n1," + "1" * 4_000_001, "4000000", id="long"),
        pytest.param("a," * 5_001 + "\n1", "5,000 columns", id="wide"),
    ],
)
def test_a_malformed_table_is_one_clear_line(write, content, cause):
    assert cause in refusal(read_files, [write(content)], Columns())


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet.gz", "a.txt.gz"])
def test_truncated_gzip(write, name):
    assert "gzip" in refusal(read_table, write(gzip.compress(CLEAN.encode())[:-9], name))


def test_a_changed_byte_in_a_gzip_is_found(write):
    stored = gzip.compress(("é,b\n" + "1,2\n" * 100_000 + "3,4\n").encode(), compresslevel=0)
    assert "gzip" in refusal(read_table, write(stored.replace(b"3,4", b"3,5"), "a.csv.gz"))


def test_no_row_is_taken_for_a_comment_or_a_quote(write):
    table = read_table(write("id,A,a,7\n#1,'x,1,2\n2,y',3,4\n"))
    assert table.to_dict("list") == {"id": ["#1", "2"], "A": ["'x", "y'"], "a": [1, 3], "7": [2, 4]}


def test_a_word_far_down_a_column_is_found(write):
    path = write("qid,x,y\n" + "1,02,1\n" * 300_000 + "1,late,0\n")
    table = read_table(path)
    assert table["x"].iloc[[0, -1]].tolist() == ["02", "late"]
    assert "'late' in row 300001" in refusal(training_data, table, Columns(labels=["y"]))


WORDS = st.text("ab é'\",;|\t\n#\\", max_size=6).map(lambda inside: f"x{inside}x")


@given(
    rows=st.lists(st.tuples(st.integers(0), WORDS, st.floats(-1e30, 1e30)), min_size=1, max_size=9),
    separator=st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    rows = [(str(n), word.replace("\n", "\nx"), value) for n, word, value in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "word", "value"), *rows])
    table = read_table(path, text=["id"], separator=separator)
    ids, words, values = map(list, zip(*rows, strict=True))
    assert (table["id"].tolist(), table["word"].tolist()) == (ids, words)
    np.testing.assert_allclose(table["value"], values, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("name", ["a*", "a[b]", "a?", "a\\[b]", "it's; --"])
def test_a_path_is_only_a_path(tmp_path, name):
    folder = tmp_path / "x=5"
    folder.mkdir()
    for stem, value in [("ab", 1), (name, 2)]:
        pd.DataFrame({"x": [value]}).to_csv(folder / f"{stem}.csv", index=False)
        pd.DataFrame({"x": [value]}).to_parquet(folder / f"{stem}.parquet")
    for suffix in ("csv", "parquet"):
        assert read_table(folder / f"{name}.{suffix}").to_dict("list") == {"x": [2]}
    with pytest.raises(FileNotFoundError):
        read_table(folder / "*.parquet")


def test_parquet_gives_what_csv_gives(write, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"qid": str, "brand": "category"})
    frame.index = [9, 4, 6, 1]
    frame.to_parquet(tmp_path / "a.parquet")
    assert_is_clean_data(tmp_path / "a.parquet")
    assert_is_clean_data(write(gzip.compress((tmp_path / "a.parquet").read_bytes()), "a.pq.gz"))
    assert "as parquet" in refusal(read_table, write(CLEAN, "b.parquet"))


def test_parquet_types(tmp_path):
    pd.DataFrame(
        {
            "qid": [Decimal(10**20), Decimal(10**20 + 1)],
            "id": pd.array([2**60 + 1, None], "Int64"),
            "shop": [12.0, np.nan],
            "flag": pd.array([True, None], "boolean"),
            "price": [Decimal("1.25"), None],
            "day": pd.to_datetime(["2024-03-01", "2024-03-02"]),
            "y": [1, 0],
        }
    ).to_parquet(path := tmp_path / "a.parquet")
    assert column(read_table(path, text=["id"]), "id", "--id")[0] == 2**60 + 1
    assert "'day' holds '2024-03-01" in refusal(split, path, Columns(labels=["y"]))
    X, found = split(path, Columns(labels=["y"], drop=["day", "id"], categorical=["shop"]))
    assert found["qid"].tolist() == [str(10**20), str(10**20 + 1)]
    assert X["shop"].cat.categories.tolist() == [12]
    assert_array_equal(X[["flag", "price"]], [[1, 1.25], [np.nan, np.nan]])


@pytest.mark.parametrize(
    "cell",
    ["1,23.5", "1 234", "1_234", "2024-03-01", "1/2", "5%", "$5", "0x10", "+-1", "1e", "1d"],
)
def test_text_is_never_silently_a_number_or_a_category(write, cell):
    message = refusal(split, write(CLEAN.replace("-3.25", f'"{cell}"')))
    assert f"'price' holds {cell!r} in row 2" in message
    assert "--categorical" in message
    assert "--drop" in message


ROLES = "qid,stars,click,old,w,x,leak\na,4.5,1,-2,1,5,1\na,NULL,0,3,2,6,1\n"


def test_roles(write):
    columns = Columns(
        labels=["click", "stars"],
        reference=["old"],
        weight={"": "w"},
        drop=["leak"],
        keep_feature=["stars"],
        fill_label=parse_fills(["stars=1.5"]),
    )
    X, found = split(write(ROLES), columns)
    assert_frame_equal(X, pd.DataFrame({"stars": [4.5, np.nan], "x": [5.0, 6.0]}))
    assert_frame_equal(found["y"], pd.DataFrame({"click": [1.0, 0.0], "stars": [4.5, 1.5]}))
    assert found["reference_scores"].to_dict("list") == {"old": [-2, 3]}
    assert found["sample_weight"].tolist() == [1, 2]


def test_users_are_ids_and_no_feature(write):
    path = write("qid,Buyer,x,click\n1,007,5,1\n1,007,6,0\n2,7,5,1\n")
    X, found = split(path, Columns(labels=["click"], user="buyer"))
    assert list(X) == ["x"]
    assert found["user"].tolist() == ["007", "007", "7"]
    assert set(split(path, Columns(labels=["click"]))[1]) == {"y", "qid"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"labels": ["clicks"]},
            "--labels: the file has no column 'clicks'. Did you mean 'click'?",
        ),
        ({"qid": "q_id"}, "Did you mean 'qid'?"),
        ({"drop": ["leek"]}, "Did you mean 'leak'?"),
        ({"reference": ["olt"]}, "Did you mean 'old'?"),
        ({"fill_label": {"clik": 0}}, "Did you mean 'click'?"),
        ({"labels": []}, "--labels"),
        (
            {"labels": ["stars"]},
            "first in row 2. If such rows were not judged, give --unknown-label stars. If missing "
            "means none, as for a purchase, give --fill-label stars=0.",
        ),
        ({"labels": ["click", "click"]}, "named twice"),
        ({"qid": "stars"}, "needs a query id"),
        ({"user": "stars"}, "needs a user"),
        ({"weight": {"": "stars"}}, "--weight needs a number"),
        ({"weight": {"clik": "w"}}, "Did you mean 'click'?"),
        ({"unknown_label": ["stars"]}, "--unknown-label: 'stars' is not a label"),
        ({"unknown_label": ["click"], "fill_label": {"click": 0}}, "both"),
        ({"keep_feature": ["xx"]}, "--keep-feature: the file has no column"),
        ({"keep_feature": ["click"], "drop": ["click"]}, "is dropped"),
        ({"categorical": ["click"]}, "another role"),
        ({"drop": ["stars", "old", "w", "x", "leak"]}, "No column is left"),
    ],
)
def test_a_wrong_role_is_named(write, options, cause):
    assert cause in refusal(split, write(ROLES), Columns(**{"labels": ["click"], **options}))


@pytest.mark.parametrize("option", ["a", "=1", "a=", "a=x", "a=inf"])
def test_a_malformed_fill(option):
    assert "NAME=VALUE" in refusal(parse_fills, [option])


def test_two_fills_for_one_label():
    assert "names 'a' twice" in refusal(parse_fills, ["a=0", "a=1"])


def test_evaluating_looks_at_no_other_column(write):
    table = read_table(write(CLEAN), text=["qid", "click"])
    assert targets(table, Columns(labels=["click"]))["y"]["click"].tolist() == [1, 0, 0, 2]
    assert numbers(table, "promo", "--scores").tolist() == [1, 0, 1, 0]


def test_prediction_reads_columns_as_training_did(write):
    X, _ = split(write(CLEAN))
    later = write("price,note,brand,promo\n2,x,1,0\n3,y,01,1\n4,z,9,1\n5,z,Cafe\u0301,1\n")
    table = read_table(later, text=["brand", "price"])
    found = prediction_features(table, list(X), {"brand": list(X["brand"].cat.categories)})
    assert found.dtypes.to_dict() == X.dtypes.to_dict()
    assert found["brand"].tolist() == ["1", "01", np.nan, "Café"]
    assert found["price"].tolist() == [2, 3, 4, 5]
    assert "Did you mean 'price'?" in refusal(prediction_features, table, ["prices"])


def test_prediction_finds_categories_that_are_not_text(write):
    table = read_table(write("shop,new\n7,TRUE\n8.0,false\nNA,true\n"), text=["shop", "new"])
    X = prediction_features(table, ["shop", "new"], {"shop": [8, 7], "new": [False, True]})
    assert X["shop"].cat.codes.tolist() == [1, 0, -1]
    assert X["new"].tolist() == [True, False, True]
    with pytest.warns(UserWarning, match="no category of column 'shop'"):
        prediction_features(table, ["shop"], {"shop": ["north"]})


def test_letor_columns_and_padding(write):
    X, found = split(write("2 qid:a 1:0.5 3:7\n0 qid:a 2:1\n", "train.txt"), Columns())
    assert X.to_dict("list") == {"f1": [0.5, 0], "f2": [0, 1], "f3": [7, 0]}
    assert found["y"].to_dict("list") == {"relevance": [2, 0]}
    test = read_table(write("0 qid:b 2:4\n", "test.txt"))
    assert positional_names(test, 3) == list(X)
    assert prediction_features(test, list(X)).to_numpy().tolist() == [[0, 4, 0]]
    assert "no names" in refusal(positional_names, read_table(write(CLEAN)), 3)


def test_mslr_labels_are_features_only_on_request(write):
    path = write("1 qid:1 " + " ".join(f"{n}:{n}" for n in range(1, 137)), "train.txt")
    table = read_table(path, format="mslr")
    X, found = training_data(table, Columns(labels=["quality"]))
    assert found["y"].to_dict("list") == {"quality": [123]}
    assert X.iloc[0].to_dict() == {f"f{n}": n for n in [*range(1, 132), 135]}
    assert positional_names(table, 132) == list(X)
    assert_array_equal(X, load_mslr(path)[0])
    X, _ = training_data(table, Columns(labels=["quality"], keep_feature=["click"]))
    assert X["click"].tolist() == [134]


def test_expedia_equals_pandas(data_folder):
    path = data_folder / "expedia_208q.csv"
    columns = Columns(qid="srch_id", labels=["booking_bool"], drop=["date_time"])
    X, found = split(path, columns)
    expected = pd.read_csv(path).drop(columns=["srch_id", "booking_bool", "date_time"])
    assert_frame_equal(X, expected.astype(float))
    assert len(set(found["qid"])) == 208
