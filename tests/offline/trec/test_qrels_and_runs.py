import pytest

from filterd.core.errors import FilterdError
from filterd.offline.trec.qrels import read_qrels
from filterd.offline.trec.runs import read_run


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "f").write_bytes(content.encode())
        return tmp_path / "f"

    return write


@pytest.mark.parametrize(
    "content",
    [
        "café 0 a 1\ncafé 0 b -1\n",
        "\ufeff# judged\r\n\r\n  café\t0  a 1 \r\ncafé 0 b -1\r\ncafé 0 a 1",
        "cafe\u0301 0\ta\t1\ncafé 0\tb\t-1",
        "café\t0\ta\t\t1\ncafé\t0\tb\t\t-1",
        "café a 1\ncafé b -1",
        "query-id\tcorpus-id\tscore\ncafé\ta\t1.0\ncafé\tb\t-1.0",
        "café;0;a;1,0;\ncafé;0;b;-1;\n;;;;",
        '"café","0","a","1"\n"café","0","b","-1"',
        "Judged in May,,,\nNote,Relevance,DocNo,Topic\n,1,a,café\nodd,-1,b,café",
    ],
)
def test_qrels_as_people_save_them(file, content):
    assert read_qrels(file(content)) == {"café": {"a": 1, "b": -1}}


def test_names_may_hold_what_is_not_the_separator(file):
    assert read_qrels(file("t 0 a,b,c 1")) == {"t": {"a,b,c": 1}}
    assert read_qrels(file("crude oil\t0\tmy file.txt\t1")) == {"crude oil": {"my file.txt": 1}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no judgements"),
        ("t 0 a 1\nt 0 b\n", "f:2: expected the columns of qrels"),
        ("t Q0 a 1 0.5 run", "f:1: expected the columns of qrels"),
        (",0,a,1", "f:1: the topic is missing"),
        ("t 0 a yes", "f:1: the grade 'yes'"),
        ("t 0 a 0.5", "f:1: the grade '0.5'"),
        ("t 0 a 1\nt 0 a 0", "f:2: document 'a' already has the grade 1"),
    ],
)
def test_faults_in_qrels(file, content, cause):
    with pytest.raises(FilterdError, match=cause):
        read_qrels(file(content))


@pytest.mark.parametrize(
    "content",
    [
        "t Q0 7 1 0.5 run with notes\nt Q0 b 2 2.5e-1 run",
        "\ufeffTopic;Q0;Docno;Rank;Score;Run\r\nt;Q0;7;1;0,5;r\r\n\r\nt;Q0;b;2;0,25;r\r\n",
        '\n{"profile": "t", "doc_id": 7, "score": 0.5}\n{"profile": "t", "doc_id": "b", "score": 0.25, "why": {}}\n'
        '{"profile": "t", "doc_id": "7", "score": 0.4}',
    ],
)
def test_runs_and_matches(file, content):
    assert read_run(file(content)) == {"t": {"7": 0.5, "b": 0.25}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("t 0 a 1", "f:1: expected the columns of a run"),
        ("t Q0 a 1 nan r", "f:1: the score 'nan'"),
        ("t Q0 a 1 1 r\nt Q0 a 2 0 r", "f:2: document 'a' is listed twice"),
        ('{"profile": "t", "window_start": null}', "f:1: not a match: this is a digest"),
    ],
)
def test_faults_in_runs(file, content, cause):
    with pytest.raises(FilterdError, match=cause):
        read_run(file(content))


def test_a_letter_that_only_folds_to_ascii_makes_no_score(file):
    with pytest.raises(FilterdError, match="is not a number"):
        read_run(file("1 Q0 a 1 ınf run"))
