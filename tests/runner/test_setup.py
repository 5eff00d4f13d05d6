import pytest

pytestmark = pytest.mark.slow


def test_setup_commands_run_in_order_with_the_tests_python_and_variables(project):
    project.add_test("def test_it(): assert open('data').read() == f'{sys.prefix}\\nsuite\\n'")
    setup = ["python -c 'import sys; print(sys.prefix)' > data", "echo $FROM >> data"]
    project.configure(setup=setup, env={"FROM": "suite"})
    assert project.run(cwd=project.root / "tests").verdicts == {"test_it": "pass"}


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("echo no data $API_TOKEN; false; true", 1, "failed with exit code 1, so no test was run"),
        ("no-such-program", 2, "can't be run"),
    ],
)
def test_a_command_that_fails_stops_the_run_and_is_in_its_report(project, command, code, cause):
    project.add_test("def test_it(): pass")
    project.configure(setup=[command, "touch reached"])
    called = project.run(env={"API_TOKEN": "FAKE-0123456789abcdef"})
    [problem] = called.report["problems"]
    assert (called.code, called.tests, cause in problem["message"]) == (code, {}, True)
    assert problem["details"]
    assert "0123456789abcdef" not in called.output + problem["details"]
    assert not (project.root / "reached").exists()


def test_a_command_that_installs_a_package_is_refused(project, index):
    project.env.update(index.env)
    project.add_test("def test_it(): pass")
    info = "$VIRTUAL_ENV/lib/python*/site-packages"
    install = (
        f"cd {info} && mkdir a-1.dist-info && printf 'Name: a\\nVersion: 1' >a-1.dist-info/METADATA"
    )
    project.configure(setup=[install])
    project.harness("lock")
    called = project.run(locked=True)
    assert (called.code, "changed the installed packages: a" in called.output) == (2, True)


def test_an_edit_to_an_installed_file_reaches_no_other_environment(project, index):
    project.env.update(index.env)
    index.publish("alpha", "1.0")
    project.add_test("import alpha\ndef test_it(): assert alpha.patched")
    cpu = {"paths": ["tests"], "requires": ["alpha"]}
    patch = "echo patched = 1 >> $(python -c 'import alpha; print(alpha.__file__)')"
    project.configure(suites={"cpu": cpu, "patched": {**cpu, "setup": [patch]}})
    project.harness("lock")
    assert [project.run(suite, locked=True).code for suite in ("patched", "cpu")] == [0, 1]
