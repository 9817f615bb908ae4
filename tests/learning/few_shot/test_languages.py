"""With no background, a language's common words must not pass for the topic. The texts are invented."""

import pytest

from filterd import api
from filterd.learning.few_shot.intent import language_of_profile

# Three examples about ferries, another story about ferries, and two that are not, in the same common words.
STORIES = {
    "Polish": [
        "Prom nie wypłynął z portu, ponieważ na morzu był sztorm, ale jest już wiadomo, że będzie jutro.",
        "Jest już wiadomo, że nowy prom będzie w porcie, ale rejs przez morze nie był jeszcze możliwy.",
        "Rejs promem był odwołany, ponieważ prom jest w porcie, ale jutro będzie już na morzu.",
        "Prom wrócił do portu, a rejs po morzu trwał długo.",
        "Jest już wiadomo, że teatr nie był otwarty, ponieważ będzie remont, ale jeszcze nie jutro.",
        "Ale mecz był dobry, ponieważ jest już wiadomo, że drużyna będzie w finale.",
    ],
    "Turkish": [
        "Feribot seferi bu sabah bir fırtına için iptal edildi ve daha sonra liman da kapalı olarak kaldı.",
        "Yeni bir feribot için liman daha sonra açıldı ve bu sefer de çok dolu olarak kalktı.",
        "Bu feribot daha sonra bir liman için yola çıktı ve sefer çok uzun olarak bildirildi.",
        "Feribot seferi başladı, liman kalabalık.",
        "Bu tiyatro daha sonra bir oyun için açıldı ve salon da çok dolu olarak görüldü.",
        "Bir okul için bu yıl daha çok öğretmen ve daha sonra kitap da alındı.",
    ],
    "Indonesian": [
        "Kapal feri yang akan berangkat dari pelabuhan itu tidak dapat berlayar karena ada badai dan ombak.",
        "Pelabuhan yang baru itu akan dibuka untuk kapal feri dan tidak ada antrean karena sudah luas.",
        "Penumpang kapal feri itu sudah ada di pelabuhan dan tidak akan menunggu karena cuaca yang baik.",
        "Kapal feri tiba di pelabuhan dengan penumpang.",
        "Sekolah yang baru itu tidak akan dibuka karena sudah ada libur dan tidak dapat ditunda.",
        "Film itu sudah ada di bioskop dan tidak akan diputar untuk anak karena adegan yang keras.",
    ],
    "Thai": [
        "เรือข้ามฟากไม่สามารถออกจากท่าเรือได้ในวันนี้ เพราะว่ามีพายุ และจะมีการแจ้งให้ทราบ",
        "ท่าเรือแห่งใหม่จะเปิดให้เรือข้ามฟากใช้ได้ในวันนี้ และมีการแจ้งว่าไม่ต้องรอนาน",
        "ผู้โดยสารเรือข้ามฟากที่ท่าเรือได้รับการแจ้งว่าจะไม่มีการเดินเรือในวันนี้ เพราะคลื่นสูง",
        "เรือข้ามฟากเทียบท่าเรือแล้ว",
        "โรงเรียนไม่สามารถเปิดได้ในวันนี้ เพราะว่ามีการซ่อม และจะมีการแจ้งให้ครูทราบ",
        "ภาพยนตร์จะไม่มีการฉาย เพราะว่าไม่มีคนดู และได้มีการคืนเงินให้",
    ],
}


@pytest.mark.parametrize("language", STORIES)
def test_examples_in_any_language_deliver_their_topic_alone(language):
    documents = [api.Document(str(at), text=text) for at, text in enumerate(STORIES[language])]
    engine = api.Engine(api.train([api.Profile("ferries", examples=documents[:3])]))
    assert [candidate.position for candidate in engine.match(documents[3:])] == [0]


@pytest.mark.parametrize(
    ("description", "found", "passed_over"),
    [
        (
            "Wszystko, co jest o promach oraz ich awariach",
            "O promach i awariach",
            "Wszystko, co jest oraz było, jest ich",
        ),
        ("car sales", "Car sales rise", "Rain is due"),
    ],
)
def test_a_description_in_any_language_delivers_its_topic_alone(description, found, passed_over):
    engine = api.Engine(api.train([api.Profile("p", api.Settings(description))]))
    assert [one.position for one in engine.match([api.Document("1", found), api.Document("2", passed_over)])] == [0]


@pytest.mark.parametrize(
    ("description", "of_stream", "expected"),
    [
        ("Streiks in den Häfen", "de", "de"),
        ("Exportations de blé", "fr", "fr"),
        ("Huelgas en los puertos", "es", "es"),
        ("Roto-Rooter Inc 1st qtr net", "en", "en"),
        ("Les grèves dans les ports", "en", "fr"),
        ("Strikes in ports", "de", "en"),
    ],
)
def test_a_short_line_is_in_the_streams_language_unless_it_shows_another(description, of_stream, expected):
    assert language_of_profile(api.Settings(description), [], of_stream) == expected
