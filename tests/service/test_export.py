"""`filterd export`, from a deployment's stored judgements."""

from filterd.core.records import Document
from filterd.engine.engine import Engine
from filterd.kafka.structs import Outgoing
from filterd.model.file import load_model, save_model
from filterd.profiles.profile import Settings
from filterd.service import wire
from filterd.service.state.stored import judgement_key
from tests.service import wire_service


def test_an_export_has_every_stored_judgement_and_keeps_the_file_that_had_others(deploy, tmp_path):
    profiles = {"mine": Settings(keywords=("wheat",)), "plain": Settings(rule="wheat")}
    site = deploy(wire_service.write_model(tmp_path / "model", **profiles))
    site.start().wait_ready().stop()
    output, log = tmp_path / "learned", site.topic("internal.judgements")

    def store(profile, relevant, offset):
        document = None if relevant is None else Document("1", text="Wheat")
        stored = wire.StoredJudgement(profile, "1", relevant, (1, 0, offset), document)
        site.topics.publisher().publish([Outgoing(log, 0, judgement_key(stored.key, stored.stamp), wire.pack(stored))])

    for offset, profile in enumerate(["mine", "plain", "gone"]):
        store(profile, True, offset)
    assert "2, of gone, plain" in site.cli("export", site.model, "-o", output).stderr
    assert set(load_model(output).judgements) == {"mine", "plain", "gone"}

    store("gone", None, 3)
    site.cli("export", site.model, "-o", output)
    assert (set(load_model(output).judgements), list(tmp_path.glob("*.bak"))) == ({"mine", "plain"}, [])

    engine = Engine(load_model(output))
    engine.judge("mine", Document("from elsewhere", text="Barley"), True)
    save_model(engine.export(), output)
    said = site.cli("export", site.model, "-o", output).stderr
    [backup] = tmp_path.glob("*.bak")
    assert backup.name in said and load_model(backup) == engine.export()
