import pytest

from filterd.text.legal_forms import split_legal_form


@pytest.mark.parametrize(
    "ending",
    [
        *(" Inc. Common Stock", " Corporation - Class A Ordinary Shares", ", Inc. American Depositary Shares"),
        *(" CORP /DE/", " INC/NEW", " INC CL B", " (Pty) Ltd", " Private Limited", " S.à r.l.", " A/S", "(주)", "㈱"),
    ],
    ids=range(12),
)
def test_a_name_is_parted_from_what_a_register_adds(ending):
    assert split_legal_form(f"Kestrova{ending}")[0] == "Kestrova"


@pytest.mark.parametrize("name", ["A. O. Kestrova", "P.T. Kestrova", "Kestrova Class A", "AC/DC", "Kestrova Ads"])
def test_a_name_without_a_legal_form_stays_whole(name):
    assert split_legal_form(name) == (name, "")


def test_a_kind_of_share_before_the_form_is_part_of_the_name():
    assert split_legal_form("Kestrova Series A Fund LLC") == ("Kestrova Series A Fund", "LLC")
