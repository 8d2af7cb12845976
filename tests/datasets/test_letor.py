import gzip
import random
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from skmlltr.datasets import _letor, load_letor, load_mslr


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def reference(text):
    """X, y and qid by the plainest means, or the number of the first bad line."""
    rows, y, qid = [], [], []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            label, query, *pairs = words
            pairs = [pair.split(":") for pair in pairs]
            row = {int(index): float(value) for index, value in pairs if index.isdigit()}
            y.append(float(label))
        except ValueError:
            return number
        indices_fit = len(row) == len(pairs) and all(0 <= index <= 100_000 for index in row)
        if not (indices_fit and query.startswith("qid:") and query[4:]):
            return number
        rows.append(row)
        qid.append(query[4:])
    first = 0 if any(0 in row for row in rows) else 1
    X = np.zeros((len(rows), max((max(row, default=0) for row in rows), default=0) + 1 - first))
    for position, row in enumerate(rows):
        X[position, [index - first for index in row]] = list(row.values())
    with np.errstate(over="ignore"):
        return X.astype(np.float32), np.array(y), qid


def random_number(rng):
    value = rng.uniform(-1, 1) * 10.0 ** rng.randint(-50, 45)
    single = np.float32(rng.uniform(0, 1000))
    halfway = (Decimal(float(single)) + Decimal(float(np.nextafter(single, np.inf)))) / 2
    return rng.choice(
        [
            str(rng.randint(0, 300)),
            str(rng.getrandbits(rng.randint(1, 150))),
            f"{rng.uniform(-99, 99):.{rng.randint(0, 25)}f}",
            f"{value:+.{rng.randint(0, 20)}E}",
            f"{halfway:.{rng.randint(12, 25)}g}",
            repr(value),
            rng.choice(["nan", "NaN", "-inf", ".5", "5.", "-0", "1e400", "1e-400", "0e99", "007"]),
        ]
    )


def random_text(rng, n_lines):
    lines = []
    for _ in range(n_lines):
        pairs = [f"{n}:{random_number(rng)}" for n in rng.sample(range(1, 20), rng.randint(0, 8))]
        words = [random_number(rng), f"qid:q{rng.randint(1, 3)}", *pairs]
        lines.append(rng.choice(["", " "]) + rng.choice([" ", "\t", "  "]).join(words))
        lines.append(rng.choice(["", "", " ", "#1:2", " # é qid:9", "\n", "\n# note"]))
        lines.append(rng.choice(["\n", "\r\n", "\r"]))
    return "".join(lines[: rng.choice([-1, None])])


def assert_reads_like_reference(path, text):
    expected = reference(text)
    if isinstance(expected, int):
        with pytest.raises(ValueError, match=f"line {expected}:"):
            load_letor(path)
        return False
    X, y, qid = load_letor(path)
    assert_array_equal(X, expected[0], strict=True)
    assert_array_equal(y, expected[1], strict=True)
    assert qid.tolist() == expected[2]
    return True


@pytest.mark.parametrize("chunk_length", [1, 700, 1 << 20])
def test_random_files_equal_the_reference(write, monkeypatch, chunk_length):
    monkeypatch.setattr(_letor, "_CHUNK_LENGTH", chunk_length)
    text = random_text(random.Random(chunk_length), 1500)
    assert assert_reads_like_reference(write(text), text)


def test_damaged_files_fail_on_the_same_line_as_the_reference(write, monkeypatch):
    monkeypatch.setattr(_letor, "_CHUNK_LENGTH", 150)
    rng = random.Random(0)
    accepted = []
    for _ in range(600):
        text = random_text(rng, 4)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *"::. -+e0#x,\n"]) + text[at + rng.randint(0, 2) :]
        accepted.append(assert_reads_like_reference(write(text), text))
    assert 0.2 < np.mean(accepted) < 0.8


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 1:2", "qid:ID"),
        ("1", "qid:ID"),
        ("qid:1 1:2", "qid:ID"),
        ("1 qid: 1:2", "qid:ID"),
        ("x qid:1", "the label is 'x'"),
        ("1 qid:1 2:1,5", "feature 2 is '1,5'"),
        ("1 qid:1 2:1_5", "feature 2 is '1_5'"),
        ("1 qid:1 2:", "index:value"),
        ("1 qid:1 2:1 2:1", "repeats"),
        ("1 qid:1 100001:1", "limit of 100,000"),
        (f"1 qid:1 {2**64 + 1}:1", "limit of 100,000"),
        pytest.param("1 qid:1 #" + "x" * 4_000_000, "longer than", id="long"),
    ],
)
def test_a_bad_line_is_named(write, line, cause):
    with pytest.raises(ValueError, match=f"line 3: .*{cause}"):
        load_letor(write(f"0 qid:1 1:1\n\n{line}\n0 qid:1 1:1\n"))


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ("12345678901234567 12345678901234568 -1", [12345678901234567, 12345678901234568, -1]),
        ("007 8 007", [7, 8, 7]),
        ("007 7", ["007", "7"]),
        (f"{2**63} 1", [str(2**63), "1"]),
        ("abc 1 é", ["abc", "1", "é"]),
    ],
)
def test_query_ids_stay_distinct(write, ids, expected):
    qid = load_letor(write("".join(f"0 qid:{name} 1:1\n" for name in ids.split())))[2]
    assert qid.tolist() == expected
    assert qid.dtype == (np.int64 if isinstance(expected[0], int) else object)


def test_gzip_bom_null_and_a_comment_in_another_encoding(write):
    packed = gzip.compress(b"\xef\xbb\xbf1 qid:1 1:NULL 2:3 # caf\xe9\n")
    assert_array_equal(load_letor(write(packed, "a.gz"))[0], [[np.nan, 3]])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        load_letor(write(packed[:-9], "a.gz"))


def test_n_features(write):
    path = write("1 qid:1 2:3\n")
    assert load_letor(path, n_features=4)[0].tolist() == [[0, 3, 0, 0]]
    with pytest.raises(ValueError, match="line 1: '2:3' is beyond the 1 feature expected"):
        load_letor(path, n_features=1)
    with pytest.raises(ValueError, match="n_features must be"):
        load_letor(path, n_features=10**9)


@pytest.mark.parametrize("zero_based", [True, False])
def test_what_scikit_learn_writes_is_read_back(tmp_path, zero_based):
    X, y, qid = np.array([[0, 2, 0], [3, 0, 4]]), [1, 0], [5, 5]
    path = str(tmp_path / "a.svm")
    dump_svmlight_file(X, y, path, query_id=qid, zero_based=zero_based, comment="simulated")
    assert [part.tolist() for part in load_letor(path)] == [X.tolist(), y, qid]
    dump_svmlight_file(X[:1], y[:1], path, query_id=qid[:1], zero_based=zero_based)
    assert_array_equal(load_letor(path, n_features=3, zero_based=zero_based)[0], X[:1])


@pytest.mark.parametrize("options", [{"zero_based": False}, {"n_features": 2}])
def test_a_feature_outside_the_stated_numbering(write, options):
    with pytest.raises(ValueError, match="outside the 2 features expected"):
        load_letor(write("1 qid:1 0:1 2:3\n"), **options)


@pytest.mark.parametrize("beside", ["data.txt.query", "data.txt.group", "data.group"])
def test_sizes_beside_the_file_give_the_queries(write, beside):
    path = write("2 1:5 # qid:9\n1\n\n0 2:7\n")
    write("2\r\n1\r\n", beside)
    assert [part.tolist() for part in load_letor(path)] == [
        [[5, 0], [0, 0], [0, 7]],
        [2, 1, 0],
        [1, 1, 2],
    ]
    write("2\n2\n", beside)
    with pytest.raises(ValueError, match="add up to 3"):
        load_letor(path)
    assert load_letor(write("1 qid:8 1:1\n"))[2].tolist() == [8]


def test_weights_beside_the_file_are_not_ignored_in_silence(write):
    write("2\n", "data.txt.weight")
    with pytest.warns(UserWarning, match="data.txt.weight is not read"):
        load_letor(write("1 qid:1 1:2\n"))


def test_utf16(write):
    assert load_letor(write("1 qid:é 1:2\r\n".encode("utf-16")))[2].tolist() == ["é"]


def test_no_rows(write):
    with pytest.raises(ValueError, match="no rows"):
        load_letor(write("# nothing\n\n"))


@pytest.mark.parametrize("wide_first", [True, False])
def test_a_small_file_cannot_ask_for_a_huge_array(write, wide_first):
    lines = ["0 qid:1 100000:1\n", "0 qid:1 1:1\n" * 200_000]
    path = write("".join(lines if wide_first else lines[::-1]))
    load_letor(write("0 qid:1 1:1", "warm-up.txt"))
    tracemalloc.start()
    with pytest.raises(ValueError, match="too sparse"):
        load_letor(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("name", ["mq2008.txt.gz", "mslr_120q.txt.gz"])
def test_real_files_equal_scikit_learn(data_folder, name):
    X, y, qid = load_svmlight_file(data_folder / name, query_id=True, dtype=np.float32)
    for ours, theirs in zip(load_letor(data_folder / name), (X.toarray(), y, qid), strict=True):
        assert_array_equal(ours, theirs, strict=True)


def mslr_line(changes=None, last=136):
    values = {n: n for n in range(1, last + 1)} | (changes or {})
    return "3 qid:1 " + " ".join(f"{n}:{value}" for n, value in values.items()) + "\n"


def test_mslr_labels_leave_the_features(write):
    path = write(mslr_line() + mslr_line({132: 255, 133: 0, 136: 0.5}))
    X, y, _ = load_mslr(path)
    assert X.dtype == np.float32
    assert X[0].tolist() == [*range(1, 132), 135]
    assert y.to_dict("list") == {
        "relevance": [3, 3],
        "click": [134, 134],
        "dwell": [136, 0.5],
        "quality": [123, 0],
        "quality2": [122, 255],
    }
    X_two, y_two, _ = load_mslr(path, labels=["dwell", "relevance"])
    assert list(y_two) == ["dwell", "relevance"]
    assert_array_equal(X_two, X)


def test_mslr_without_its_trailing_zeros(write):
    X, y, _ = load_mslr(write(mslr_line(last=133)), labels="click")
    assert (X.shape, y["click"].tolist()) == ((1, 132), [0])


@pytest.mark.parametrize(
    ("line", "labels", "cause"),
    [
        (mslr_line(), ["qualty"], "Did you mean 'quality'"),
        (mslr_line(), ["click", "click"], "each once"),
        (mslr_line(), [], "one or more"),
        (mslr_line(last=46), ["relevance"], "has 46 features"),
        (mslr_line({132: 256}), ["quality"], "feature 132, which is 256 in row 1"),
        (mslr_line({133: 0.25}), ["quality2"], "raw features"),
        (mslr_line({136: -1}), ["dwell"], "feature 136"),
    ],
    ids=range(7),
)
def test_mslr_refusals(write, line, labels, cause):
    with pytest.raises(ValueError, match=cause):
        load_mslr(write(line), labels=labels)
