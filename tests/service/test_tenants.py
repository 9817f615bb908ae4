"""What the route stage keeps for a profile outlasts floods and restarts, and ends with the profile."""

from tests.service.console.client import Console
from tests.service.harness import eventually
from tests.service.wire_service import story


def test_a_profiles_memory_outlasts_a_flood_and_a_restart_but_not_its_deletion(deploy):
    site = deploy(None, partitions=1, route_partitions=1, remembered=20)
    site.create("documents")
    console = Console(site).wait_ready()
    strict = {"rule": "probe", "duplicates": "drop", "cap": 4, "cap_period": "3650d"}
    console.put("quiet", **strict)
    console.put("flood", rule="story")
    stories = [story(f"s{number}", title="Probe") for number in range(4)]
    copies = [one | {"id": f"copy-{one['id']}"} for one in stories[:3]]

    def delivered():
        return [match["doc_id"] for match in site.read("matches") if match["profile"] == "quiet"]

    replica = site.start()
    site.send([*stories[:3], *(story(f"f{number}") for number in range(200))])
    site.await_routing()
    replica.stop()
    site.expire("internal.candidates")
    replica = site.start()
    site.send([*copies, stories[3]])
    eventually(lambda: len(delivered()) > 3, "the last story")
    assert delivered() == ["s0", "s1", "s2", "s3"]

    console.delete("quiet")
    console.put("quiet", **strict)
    console.put("sentinel", rule="sentinel")
    attempts = iter(range(10**6))
    eventually(
        lambda: (
            site.send([{"id": next(attempts), "text": "sentinel"}])
            and any(match["profile"] == "sentinel" for match in site.read("matches"))
        ),
        "the replica to follow",
    )
    site.send(copies)
    eventually(lambda: len(delivered()) == 7, "the new profile's matches")
    digest = eventually(
        lambda: [one for one in site.read("digests") if one["results"] and "copy" in one["results"][0]["doc_id"]], "it"
    )
    assert [one["total"] for one in digest] == [3]
