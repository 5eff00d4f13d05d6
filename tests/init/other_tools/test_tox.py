from tests.init.drafts import PROJECT, asked, unnamed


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
    draft = drafted(PROJECT, {"tox.ini": tox, "req.txt": "a\n-c limits.txt", "limits.txt": ""})
    assert (asked(draft), asked(draft, "3.12")) == ({"a", "b", "c"}, {"a", "b", "d"})
    suite = draft.project.suite("cpu")
    assert (suite.env, suite.projects[0].extras) == (
        {"MODE": "a: b", "PYTHONPATH": "./lib"},
        ("io",),
    )
    assert not unnamed(draft, "absent.txt", "old: e<1", "DATA", "-m fast", "gone", "-c limits.txt")


def test_packages_that_only_tox_lists_are_named_and_its_variables_kept(drafted):
    tox = '[tool.tox.env_run_base]\ndeps = ["only-tox"]\nset_env = {A = "1"}\n'
    draft = drafted(f'{PROJECT}[dependency-groups]\ntest = ["a"]\n{tox}')
    assert (asked(draft), draft.project.suite("cpu").env) == ({"a"}, {"A": "1"})
    assert not unnamed(draft, "only-tox")
