import pytest

from filterd import api
from filterd.profiles import watch_files

ENTITIES = (("Acme, Inc.", "Acme", "ACM"), ("Bolt",), ("Café Rouge", "Rouge"))
CLEAN = '"Acme, Inc.",Acme,ACM\nBolt\nCafé Rouge,Rouge\n'


@pytest.fixture
def watched(tmp_path):
    def load(content):
        (tmp_path / "p.toml").write_text("watch = 'list.csv'")
        (tmp_path / "list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return api.load_profiles(tmp_path)[0].settings.watch

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Name,Alias 1,Alias 2\n" + CLEAN,
        "Suppliers, March\n,,\nCompany,Aliases\n" + CLEAN + ",,\n",
        "sep=;\nAcme, Inc.;Acme;ACM\nBolt;;\nCafé Rouge;Rouge;\n",
        "Acme, Inc.\tAcme\tACM\nBolt\nCafé Rouge\tRouge",
        "name,aliases\nAcme, Inc.,Acme; ACM\nBolt,n/a\n Café  Rouge ,Rouge|-\n",
        '"Acme, Inc.",Acme\nBolt\nCafé Rouge,Rouge\n"Acme, Inc.",ACM\n',
        'ID,Name,Sector,Aliases\n1,"Acme, Inc.",Tools,Acme|ACM\n2,Bolt,Tools\n3,Café Rouge,Food,Rouge\n',
    ],
    ids=range(9),
)
def test_a_list_as_people_save_it(watched, content):
    assert watched(content) == ENTITIES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Acme\n,Bolt\n", "list.csv:2: the row has no name"),
        ('Acme\n"Bolt\nCog\n', "list.csv:2: a quoted cell is not closed"),
        (b"Acme\nCaf\xe9\n", "list.csv:2: the text is not UTF-8"),
        ("name,alias\n", "the list has no names"),
        ("a" * 1001, "1 to 1,000 characters"),
        ("a,b,c\n" * 5, "at most 10 names"),
    ],
    ids=range(6),
)
def test_a_bad_list_names_its_fault(watched, monkeypatch, content, cause):
    monkeypatch.setattr(watch_files, "MAX_NAMES", 10)
    with pytest.raises(api.FilterdError, match=f"p.toml: watch: .*{cause}"):
        watched(content)
