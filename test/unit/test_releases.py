"""What each release offered still works, and the MIR that it wrote still opens."""

import json
from itertools import takewhile

import pytest
import release_surface
from support import INPUTS, ROOT, mirtools

RELEASES = sorted((INPUTS / "releases").iterdir())


def recorded(release, part):
    return json.loads((release / "surface.json").read_text())[part]


def accepts_the_same_calls(old, new):
    def positional(parameters):
        return [name.rstrip("=") for name in takewhile(lambda name: name[0] != "*", parameters)]

    known = {name.strip("*=") for name in old}
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and known <= {name.strip("*=") for name in new}
        and all(name[-1] == "=" or name.lstrip("*") in old or name in old for name in new)
    )


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
class TestRelease:
    def test_names_take_the_same_arguments(self, release):
        now = release_surface.names()
        old = recorded(release, "names")
        assert [name for name in old if name not in now] == []
        assert [name for name in old if not accepts_the_same_calls(old[name], now[name])] == []

    def test_flags_and_passes_remain(self, release):
        assert sorted(set(recorded(release, "flags")) - set(release_surface.flags())) == []

    def test_json_keys_keep_their_types(self, release, monkeypatch):
        monkeypatch.chdir(ROOT)
        assert sorted(set(recorded(release, "json")) - set(release_surface.json_keys())) == []

    def test_mir_opens_whole_and_compiles(self, release, tmp_path):
        for path in release.glob("*.mir"):
            _, cpu, stop = path.stem.split(".")
            assert mirtools("opt", "--exact", f"-mcpu={cpu}", path).stdout == path.read_text()
            flags = [f"-mcpu={cpu}", f"-start-before={stop}", "-verify-machineinstrs"]
            done = mirtools("compile", path, *flags, "-o", tmp_path / "out.hsaco")
            assert done.returncode == 0, done.stderr


def test_a_changed_signature_is_noticed():
    assert accepts_the_same_calls(["a", "b=", "*c="], ["a=", "b=", "d=", "*c=", "*e="])
    for new in (["b=", "a"], ["a", "b", "*c="], ["a", "b="], ["a", "b=", "*c=", "*d"]):
        assert not accepts_the_same_calls(["a", "b=", "*c="], new)
