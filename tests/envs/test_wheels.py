import pytest

from harness.envs.wheels.download import choose_file
from harness.uv import Link
from tests.support.locks import Repository


@pytest.fixture
def wheelhouse(project, index, locked, tmp_path, monkeypatch):
    """Gathered from a protected index, which is gone afterwards, as is uv's cache."""
    index.publish("alpha", "1.0", sdist=True)
    index.publish("source", "1.0", wheel=False)
    repository = Repository(tmp_path / "tool")
    repository.commit(5)
    index.protect()
    index.activate(monkeypatch)
    project.configure(requires=["alpha", "source", f"tool @ {repository.url}"])
    locked.lock()
    for again in (False, True):
        called = locked.harness("wheels", "cpu", "--out", tmp_path / "wheels")
        assert called.code == 0, called.output
        assert ("downloading" in called.output) != again
    repository.folder.rename(tmp_path / "gone")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty-cache"))
    index.requests.clear()
    return (tmp_path / "wheels").rename(tmp_path / "carried over")


@pytest.mark.slow
def test_an_environment_is_built_from_the_gathered_folder_alone(index, locked, wheelhouse):
    assert locked.show("tool.value", wheels=wheelhouse) == "5"
    assert locked.show("source.__version__", wheels=wheelhouse) == "1.0"
    assert index.requests == []
    assert not any(b"FAKE" in path.read_bytes() for path in wheelhouse.glob("*.json"))


@pytest.mark.slow
def test_a_wheel_that_is_swapped_or_missing_is_named(locked, wheelhouse):
    (alpha,) = wheelhouse.glob("alpha-*")
    alpha.write_bytes(alpha.read_bytes()[:-2] + b"\x01\x00!")
    called = locked.harness("env", "cpu", "--wheels", wheelhouse)
    assert (called.code, "hash" in called.output) == (2, True), called.output
    alpha.unlink()
    called = locked.harness("env", "cpu", "--wheels", wheelhouse)
    assert (called.code, "has no wheel of alpha 1.0" in called.output) == (2, True), called.output


def test_a_file_whose_hash_is_not_in_the_lock_is_not_gathered(project, index, locked, tmp_path):
    index.publish("alpha", "1.0")
    project.configure(requires=["alpha"])
    locked.lock()
    index.publish("alpha", "1.0", {"alpha.py": "swapped = True"})
    assert locked.harness("wheels", "cpu", "--out", tmp_path / "wheels").code == 2
    assert not list(tmp_path.glob("wheels/*alpha*"))


@pytest.mark.parametrize(
    ("python", "platform", "best"),
    [
        ("3.12", "x86_64-manylinux_2_28", "cp312-cp312-manylinux2014_x86_64.whl"),
        ("3.13", "x86_64-manylinux_2_34", "cp310-abi3-manylinux_2_34_x86_64.whl"),
        ("3.12", "aarch64-apple-darwin", "cp312-cp312-macosx_11_0_arm64.whl"),
        ("3.12", "aarch64-manylinux_2_28", ".tar.gz"),
    ],
)
def test_the_file_is_chosen_for_the_locks_platform(python, platform, best):
    names = [
        "x-1.tar.gz",
        "x-1-cp310-abi3-manylinux_2_34_x86_64.whl",
        "x-1-cp312-cp312-manylinux2014_x86_64.whl",
        "x-1-cp312-cp312-macosx_11_0_arm64.whl",
    ]
    links = [Link(f"https://host.invalid/{name}", ()) for name in names]
    assert choose_file(links, python, platform).name.endswith(best)
