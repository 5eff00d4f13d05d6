import pytest

from harness.base.errors import InputError
from harness.config import load_project
from harness.config.pixi import PixiPackage, parse_pixi_lock
from tests.support.pixi import write_lock

SUITES = {"cpu": {"paths": ["tests"]}, "conda": {"paths": ["tests"], "pixi": "tests"}}
COMMIT = "0123456789abcdef0123456789abcdef01234567"
LOCK = f"""
version: 7
platforms:
- name: p1
  subdir: linux-64
environments:
  tests:
    packages:
      p1:
      - conda: https://example.invalid/t/TOKEN/linux-64/python-3.14.1-h1_0_cp314t.conda
      - conda: https://example.invalid/noarch/x264-1%21164.3-h2_2.tar.bz2
      - conda_source: mine[4c2a1548] @ .
      - pypi: https://example.invalid/alpha-1.10-py3-none-any.whl
      - pypi: git+https://example.invalid/beta.git?branch=main#{COMMIT}
      - pypi: ./lib
packages:
- conda: https://example.invalid/t/TOKEN/linux-64/python-3.14.1-h1_0_cp314t.conda
  sha256: aa
- conda: https://example.invalid/noarch/x264-1%21164.3-h2_2.tar.bz2
  sha256: bb
- conda_source: mine[4c2a1548] @ .
- pypi: https://example.invalid/alpha-1.10-py3-none-any.whl
  name: alpha
  version: 1.10
  sha256: cc
- pypi: git+https://example.invalid/beta.git?branch=main#{COMMIT}
  name: beta
  version: '2'
- pypi: ./lib
  name: lib
  sha256: dd
"""


def test_each_kind_of_package_is_read_without_its_address():
    (platform,) = parse_pixi_lock(LOCK.encode(), "pixi.lock")["tests"]
    assert (platform.subdir, platform.python) == ("linux-64", "3.14t")
    assert platform.packages == (
        PixiPackage("python", "3.14.1", True, "h1_0_cp314t", "aa"),
        PixiPackage("x264", "1!164.3", True, "h2_2", "bb"),
        PixiPackage("mine", "", True, path="."),
        PixiPackage("alpha", "1.10", False, sha256="cc"),
        PixiPackage("beta", "2", False, COMMIT[:12]),
        PixiPackage("lib", "", False, path="./lib"),
    )
    parse_pixi_lock.cache_clear()
    assert parse_pixi_lock(LOCK.encode(), "pixi.lock")["tests"] == (platform,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "pixi.lock is not a lock of pixi"),
        ("version: 7\n<<<<<<< HEAD\n", "pixi.lock:2: a merge conflict is not resolved"),
        ("version: 7\nenvironments: [\n", "pixi.lock:3: not valid YAML"),
        ("version: 5\n", "pixi.lock has format 5, and harness reads 6 and later"),
        ("version: 7\nenvironments: 3\n", "pixi.lock is not a lock of pixi"),
        ("version: 7\nenvironments: &a {x: *a}\n", "pixi.lock is not a lock of pixi"),
        (LOCK.partition("\npackages:")[0], "it has no record of a package"),
    ],
    ids=range(7),
)
def test_a_bad_lock_is_named_with_a_remedy(text, message):
    with pytest.raises(InputError) as raised:
        parse_pixi_lock(text.encode(), "pixi.lock")
    assert message in raised.value.message
    assert "`pixi " in raised.value.fix


def test_a_pixi_suite_has_the_python_of_its_lock_on_any_machine(project):
    project.configure(["3.12"], SUITES)
    write_lock(project, tests={"a-64": ["python-3.10.1-0"], "linux-64": ["python-3.13.1-0"]})
    loaded = load_project(project.root)
    assert [one.name for one in loaded.lock_ids()] == ["cpu-3.12", "conda-3.13"]
    assert [one.name for one in loaded.lock_files()] == ["cpu-3.12"]


@pytest.mark.parametrize(
    ("environments", "message"),
    [
        (None, "pixi.lock does not exist"),
        ({"test": ["python-3.13.1-0"]}, "harness.yaml:7: pixi.lock has no environment 'tests'"),
        ({"tests": ["zlib-1-0"]}, "harness.yaml:7: the pixi environment 'tests' has no Python 3.9"),
        ({"tests": ["python-3.8.1-0"]}, "has no Python 3.9 or newer"),
    ],
)
def test_an_unusable_lock_stops_its_own_suite_alone(project, environments, message):
    project.configure(["3.12"], SUITES)
    if environments:
        write_lock(project, **environments)
    loaded = load_project(project.root)
    assert [one.name for one in loaded.lock_ids()] == ["conda-3.12", "cpu-3.12"]
    with pytest.raises(InputError, match=message):
        loaded.pixi_platforms("conda")
