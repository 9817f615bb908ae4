"""The stories are invented, and have the quirks of the real files."""

import gzip
import json
import shutil
import sys

import pytest

from benchmarks import corpora, reuters

QUIRKS = b"""<!DOCTYPE lewis SYSTEM "lewis.dtd">
<REUTERS TOPICS="YES" LEWISSPLIT="TRAIN" CGISPLIT="TRAINING-SET" OLDID="91" NEWID="1">
<DATE> 2-MAR-1987  09:01:02.79&#5;&#5;&#5;RM</DATE>
<TOPICS><D>wheat</D><D>grain</D><D>hops</D></TOPICS>
<PLACES><D>france</D></PLACES>
<ORGS><D>ec</D></ORGS>
<UNKNOWN>
&#5;&#5;&#5;C G
&#22;&#22;&#1;f0001&#31;reute</UNKNOWN>
<TEXT>&#2;
<TITLE>MILL &lt;MIL>  SOLD</TITLE>
<AUTHOR>    By A. Writer</AUTHOR>
<DATELINE>    LEITH, March 2 - </DATELINE><BODY>M\xfcller &amp; Co bought it.
    It grinds wheat.
 Reuter
&#3;</BODY></TEXT>
</REUTERS>
<REUTERS TOPICS="NO" LEWISSPLIT="TRAIN" CGISPLIT="TRAINING-SET" OLDID="92" NEWID="2">
<DATE>31-MAR-1987 605:12:19.12</DATE>
<TOPICS></TOPICS>
<PLACES></PLACES>
<TEXT TYPE="BRIEF">&#2;
******<TITLE>FERRY SAILS
</TITLE>Blah blah blah.
&#3;

</TEXT>
</REUTERS>
<REUTERS TOPICS="YES" LEWISSPLIT="NOT-USED" CGISPLIT="TRAINING-SET" OLDID="93" NEWID="3">
<DATE>1-APR-1987 10:00:00.00</DATE>
<TOPICS><D>grain</D></TOPICS>
<PLACES><D>japan</D></PLACES>
<TEXT TYPE="UNPROC">&#2;
PORT REPORT
    Ships in....4
&#3;

</TEXT>
</REUTERS>
"""


def story(number, split, subjects, place):
    topics = "".join(f"<D>{subject}</D>" for subject in subjects)
    return (
        f'<REUTERS TOPICS="YES" LEWISSPLIT="{split}" NEWID="{number}"><DATE>8-APR-1987 01:00:00.00</DATE>'
        f"<TOPICS>{topics}</TOPICS><PLACES><D>{place}</D></PLACES><TEXT><BODY>Story {number}</BODY></TEXT></REUTERS>\n"
    )


@pytest.fixture
def download(tmp_path):
    folder = tmp_path / "download"
    folder.mkdir()
    stories = [story(number, "TRAIN", ["grain"], "japan") for number in range(4, 8)]
    stories += [story(8, "TRAIN", [], "uk"), story(9, "TEST", ["wheat", "tea"], "france")]
    stories += [story(number, "TEST", ["grain"], "japan" if number < 15 else "uk") for number in range(10, 20)]
    (folder / "reut2-001.sgm").write_text("".join(stories))
    (folder / "reut2-000.sgm").write_bytes(QUIRKS)
    (folder / "README.txt").write_text(story(99, "TEST", ["grain"], "uk"))  # the real one shows the tags too
    return folder


def run(monkeypatch, source, output, stories=19):
    monkeypatch.setattr(reuters, "STORIES", stories)
    monkeypatch.setattr(sys, "argv", ["reuters", str(source), "-o", str(output)])
    reuters.main()


def records(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def test_stories_are_read_whatever_their_kind(download, tmp_path, monkeypatch):
    run(monkeypatch, download, tmp_path)
    stories = records(tmp_path / "reuters/all.jsonl.gz")
    assert [story["id"] for story in stories] == [str(number) for number in range(1, 20)]
    assert [tuple(story.values())[1:] for story in stories[:3]] == [
        (
            "1987-03-02T09:01:02Z",
            "MILL <MIL>  SOLD",
            "Müller & Co bought it.\n    It grinds wheat.\n Reuter",
            ["france"],
        ),
        ("1987-03-02T09:01:02Z", "FERRY SAILS", "", []),
        ("1987-04-01T10:00:00Z", "", "PORT REPORT\n    Ships in....4", ["japan"]),
    ]


def test_the_benchmarks_find_both_tasks_of_both_corpora(download, tmp_path, monkeypatch):
    run(monkeypatch, download, tmp_path)
    monkeypatch.setattr(corpora, "CORPORA", tmp_path)

    def labels(documents):
        return [(int(document.id), *document.topics) for document in documents]

    def relevant(qrels):
        return {topic: sorted(map(int, judged)) for topic, judged in qrels.items()}

    labelled, adaptive = corpora.labelled_task("reuters"), corpora.adaptive_task("reuters")
    assert labels(labelled.known) == [(1, "grain", "wheat"), *((number, "grain") for number in range(4, 8)), (8,)]
    assert labels(labelled.stream) == [(number,) for number in range(9, 20)]
    assert relevant(labelled.qrels) == {"grain": list(range(10, 20)), "wheat": [9]}
    assert labels(adaptive.known) == [(1,), (4,), (5,), (6,), (7,), (8,)]
    assert labels(adaptive.examples) == [(1, "grain"), (4, "grain"), (5, "grain")]
    assert relevant(adaptive.qrels) == {"grain": list(range(10, 20))}

    labelled, adaptive = corpora.labelled_task("reuters-narrow"), corpora.adaptive_task("reuters-narrow")
    assert labels(labelled.known)[:2] == [(1, "wheat-in-france"), (4, "grain-in-japan")]
    assert relevant(labelled.qrels) == {"grain-in-japan": list(range(10, 15)), "wheat-in-france": [9]}
    assert labels(adaptive.examples) == [(number, "grain-in-japan") for number in (4, 5, 6)]
    assert relevant(adaptive.qrels) == {"grain-in-japan": list(range(10, 15))}


def test_the_european_community_counts_as_a_place():
    assert reuters.narrow_topics(next(reuters.stories_in([QUIRKS]))) == ["wheat-in-france", "grain-in-ec"]


def test_an_archive_gives_the_same_files_as_its_folder(download, tmp_path, monkeypatch):
    def files_from(source, output):
        run(monkeypatch, source, output)
        return {path.relative_to(output): path.read_bytes() for path in output.glob("*/*")}

    archive = shutil.make_archive(tmp_path / "reuters21578", "gztar", download)
    from_folder = files_from(download, tmp_path / "first")
    assert len(from_folder) == 13
    assert files_from(archive, tmp_path / "second") == from_folder


@pytest.mark.parametrize(
    ("source", "cause"),
    [("download", "has 19 stories, not 21,578"), ("all.zip", "unpack it first"), ("gone.tar.gz", "No such file")],
)
def test_a_wrong_source_is_refused_and_nothing_is_written(source, cause, download, tmp_path, monkeypatch, capsys):
    shutil.make_archive(tmp_path / "all", "zip", download)
    with pytest.raises(SystemExit):
        run(monkeypatch, tmp_path / source, tmp_path / "corpora", stories=reuters.STORIES)
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "corpora").exists()
