import re

import pytest

from harness import uv

pytestmark = pytest.mark.usefixtures("alpha_and_beta")


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["UV_DEFAULT_INDEX", "PIP_INDEX_URL"])
def test_the_secrets_of_an_index_reach_no_lock_and_no_error(
    project, index, locked, monkeypatch, variable
):
    index.protect()
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv(variable, index.url)
    project.configure(requires=["alpha"])
    seen = locked.lock() + locked.path().read_text()
    assert "127.0.0.1" not in seen
    assert str(project.root) not in seen
    for index.status in (401, 500):
        called = locked.harness("lock", "--upgrade")
        assert called.code == 3
        seen += called.output + locked.harness("env", "cpu").output
    assert "FAKE" not in seen


@pytest.mark.slow
def test_no_file_of_a_run_holds_the_secrets_of_its_index(project, index, locked):
    index.protect()
    project.env.update(index.env)
    project.add_test("def test_leak(): assert not os.environ['UV_DEFAULT_INDEX']")
    locking = project.harness("lock")
    run = project.run("cpu", "-n", "0", locked=True)
    assert run.verdicts == {"test_leak": "regression"}
    stored = "".join(path.read_text() for path in run.folder.rglob("*") if path.is_file())
    assert not re.search("FAKE(PW|TOKEN)", locking.output + run.output + stored)


@pytest.mark.slow
def test_a_suite_has_an_index_of_its_own_for_each_cuda(project, make_index, locked, monkeypatch):
    old, new = make_index(), make_index()
    old.publish("beta", "1.0+cu12")
    new.publish("beta", "1.0+cu13")
    new.protect(password="FAKE/P@W", token="")
    monkeypatch.setenv("LOGIN", "FAKE/P@W")
    address = new.url.replace("FAKE/P@W", "${LOGIN}")
    indexes = [{"url": old.url, "cuda": 12}, {"url": address, "cuda": 13}]
    project.configure(requires=["alpha"], cuda={12: [], 13: []}, indexes=indexes)
    locked.lock()
    assert [locked.pins(f"cpu-cuda{n}")["beta"] for n in (12, 13)] == ["1.0+cu12", "1.0+cu13"]
    assert locked.harness("env", "cpu", "--cuda", "13").code == 0

    new.status = 500
    assert "FAKE" not in locked.harness("lock").output
    monkeypatch.delenv("LOGIN")
    assert locked.harness("lock", "--check").code == 0
    assert "needs the variable LOGIN" in locked.harness("lock").output
    project.configure(requires=["alpha"], cuda={12: [], 13: []})
    assert "indexes have changed" in locked.harness("lock", "--check").output


@pytest.fixture
def uv_toml(index, tmp_path, monkeypatch):
    index.activate(monkeypatch)
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    return tmp_path / "uv.toml"


def test_the_variables_are_searched_before_uv_toml_and_the_default_index_last(uv_toml):
    uv_toml.write_text("""
        extra-index-url = ["https://extra.invalid"]
        find-links = ["/links"]
        index = [
            {url = "https://default.invalid", default = true},
            {url = "https://table.invalid"},
            {url = "https://explicit.invalid", explicit = true},
            {url = "/flat", format = "flat"},
        ]
        pip.extra-index-url = ["https://pip.invalid"]
    """)
    indexes = uv.Indexes({"UV_INDEX": "own=https://variable.invalid", "UV_FIND_LINKS": "/a,/b"})
    order = ["variable", "table", "pip", "extra", "default"]
    assert indexes.search_order() == [f"https://{name}.invalid" for name in order]
    assert indexes.find_links() == ["/a", "/b", "/flat", "/links"]
    uv_toml.write_text("pip.no-index = true")
    assert indexes.search_order() == []


@pytest.mark.parametrize(
    ("url", "login"),
    [
        ("https://one.invalid/files/a.whl", ("ci", "FAKE/PW")),
        ("https://one.invalid/team/simple/a/", ("team", "FAKETEAM")),
        ("https://own:FAKE@one.invalid/links", ("own", "FAKE")),
        ("http://one.invalid/files/a.whl", None),
        ("https://one.invalid:8443/files/a.whl", None),
        ("https://other.invalid/files/a.whl", None),
    ],
)
def test_a_login_goes_only_to_the_host_of_its_index(uv_toml, monkeypatch, url, login):
    uv_toml.write_text('index = [{name = "my-team", url = "https://one.invalid/team/simple"}]')
    monkeypatch.setenv("UV_INDEX_MY_TEAM_USERNAME", "team")
    monkeypatch.setenv("UV_INDEX_MY_TEAM_PASSWORD", "FAKETEAM")
    indexes = uv.Indexes({"UV_INDEX": "https://ci:FAKE%2FPW@one.invalid/simple"})
    assert indexes.login(url) == login


def test_wheels_are_gathered_with_the_login_of_an_index_in_uv_toml(
    project, index, locked, uv_toml, tmp_path, monkeypatch
):
    uv_toml.write_text(f'index = [{{name = "own", url = "{index.url}", default = true}}]')
    index.protect(token="")
    for name in ("UV_DEFAULT_INDEX", "UV_NO_CONFIG"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_INDEX_OWN_USERNAME", "ci")
    monkeypatch.setenv("UV_INDEX_OWN_PASSWORD", "FAKEPW")
    locked.lock()
    called = locked.harness("wheels", "cpu", "--out", tmp_path / "wheels")
    assert called.code == 0, called.output
