"""Finding llc."""

from mirtools.llvm.toolchain import Toolchain, cache_folder, find_toolchain


def test_a_fetched_llc_is_found_when_there_is_no_other(tmp_path, monkeypatch):
    real = find_toolchain()
    monkeypatch.delenv("MIRTOOLS_LLC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    fetched = cache_folder() / "bin" / "llc"
    fetched.parent.mkdir(parents=True)
    fetched.symlink_to(real.llc)
    assert find_toolchain() == Toolchain(str(fetched), real.version, "cache")
