import pytest

from tests.init.drafts import PROJECT, asked, package, unnamed


def test_tox_gives_files_conditions_and_variables(drafted):
    tox = """
        [base]
        deps = b  # why
        [testenv]
        extras = io, gone
        deps =
            {[base]deps}
            -r{toxinidir}/req.txt
            -r absent.txt
            py{310,311}: c
            !py311-!old: d
            old: e<1
        setenv =
            MODE = a: b
            PYTHONPATH = {toxinidir}/lib
            DATA = {envtmpdir}
        commands = pytest -m fast
    """
    draft = drafted(PROJECT, {"tox.ini": tox, "req.txt": "a"})
    assert (asked(draft), asked(draft, "3.12")) == ({"a", "b", "c"}, {"a", "b", "d"})
    suite = draft.project.suite("cpu")
    assert (suite.env, suite.projects[0].extras) == (
        {"MODE": "a: b", "PYTHONPATH": "./lib"},
        ("io",),
    )
    assert not unnamed(draft, "absent.txt", "old: e<1", "DATA", "-m fast", "gone")


def test_packages_that_only_tox_lists_are_named_and_its_variables_kept(drafted):
    tox = '[tool.tox.env_run_base]\ndeps = ["only-tox"]\nset_env = {A = "1"}\n'
    draft = drafted(f'{PROJECT}[dependency-groups]\ntest = ["a"]\n{tox}')
    assert (asked(draft), draft.project.suite("cpu").env) == ({"a"}, {"A": "1"})
    assert not unnamed(draft, "only-tox")


@pytest.mark.parametrize(
    "line",
    [
        "deps = -c{toxinidir}/ci/c.txt",
        "deps = --constraint=ci{/}c.txt",
        "constraints = {tox_root}/ci/c.txt",
        "setenv = PIP_CONSTRAINT = {toxinidir}/ci/c.txt",
        "install_command = python -I -m pip install -U -c ci/c.txt {opts} {packages}",
    ],
)
def test_each_way_to_give_tox_constraints_is_kept(drafted, line):
    draft = drafted(PROJECT, {"tox.ini": f"[testenv]\n{line}", "ci/c.txt": "a<2"})
    assert (draft.suite["constraints"], draft.suite["env"], draft.notes) == (["ci/c.txt"], {}, ())


def test_the_other_settings_of_the_resolver_are_kept_or_named(drafted):
    tox = """
        [testenv]
        uv_resolution = lowest
        pip_pre = true
        deps =
            --extra-index-url https://one.invalid/simple
            --only-binary :all:
            old: -c old.txt
            -e ./near[x]
            -r ci/outer.txt
    """
    files = {
        "near/pyproject.toml": package("near"),
        "ci/outer.txt": "-r inner.txt",
        "ci/inner.txt": "a\n-i https://two.invalid/simple\n-f wheels",
    }
    draft = drafted(PROJECT, {"tox.ini": tox, **files})
    suite = draft.project.suite("cpu")
    assert suite.indexes == ("https://one.invalid/simple", "https://two.invalid/simple")
    assert (suite.resolution, suite.projects[1].path) == ("oldest", "near")
    assert not unnamed(draft, "pip_pre", "--only-binary", "old.txt", "ci/inner.txt:3: `-f`")
