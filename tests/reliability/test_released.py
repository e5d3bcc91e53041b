"""State that a release stored opens, whole, in every later one."""

import json
import tarfile

import pytest

from pepewatchd.store.frames import FORMAT_VERSION
from tests.reliability.release_state import KEEP_ALL, RELEASED, describe


def only_what_is_in(expected, found):
    """Later releases may show more fields."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {name: only_what_is_in(expected[name], found[name]) for name in expected}
    if isinstance(expected, list) and len(expected) == len(found):
        return list(map(only_what_is_in, expected, found))
    return found


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_state_directory_opens_and_works(pepe, version):
    pepe.state.mkdir()
    with tarfile.open(RELEASED / f"format-{version}.tar.gz") as archive:
        for member in archive:
            (pepe.state / member.name).write_bytes(archive.extractfile(member).read())
    expected = json.loads((RELEASED / f"format-{version}.json").read_text())
    pepe.configure('[targets]\nphone = "terminal:phone"', limits=KEEP_ALL)
    assert pepe.json("journal", "verify")["ok"]

    for _ in range(2):
        assert only_what_is_in(expected, describe(pepe.start().client)) == expected
        pepe.stop()
    check = pepe.start().client.check("pending")
    assert (check["output"], check["met"]) == ("¡hola!", False)
    texts = pepe.ctl("attach", "--session", "ops", "--count", "3").stdout.splitlines()
    assert [text.split(".")[0] for text in texts] == [
        "It is up",
        "In the journal",
        "In the reserve",
    ]
