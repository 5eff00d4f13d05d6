"""Today's code opens all that the first release wrote, and offers all that it offered.

The files in `v1/` never change. When a test here fails, mend the code.
"""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import msgspec
import pytest
import yaml

from harness.bisect.result import Bisection
from harness.bot.state import decode as decode_state
from harness.bot.state import encode as encode_state
from harness.bump.result import Bump
from harness.cli.group import group
from harness.config import load_project
from harness.locks.holds import load_holds
from harness.sessions import register

V1 = Path(__file__).with_name("v1")
REPORTS = V1 / "reports"


def stored(path):
    parse = json.loads if Path(path).suffix == ".json" else yaml.safe_load
    return parse((V1 / path).read_text(encoding="utf-8"))


def lost(then, now, where=""):
    """Return the places where `now` lacks a key or a value of `then`. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(key, value, now.get(key, "<absent>")) for key, value in then.items()]
    elif isinstance(then, list) and isinstance(now, list | tuple) and len(then) == len(now):
        pairs = [(index, value, now[index]) for index, value in enumerate(then)]
    else:
        return [] if then == now else [f"{where}: {then!r} became {now!r}"]
    return [place for key, old, new in pairs for place in lost(old, new, f"{where}/{key}")]


def unpack(folder, project):
    shutil.copytree(V1 / folder, project.root, dirs_exist_ok=True)


def merge(project, *args):
    """Return the report that `harness report` writes."""
    called = project.harness("report", *args, "--out", "merged")
    assert (project.root / "merged/report.json").exists(), called.output
    report = json.loads(project.read("merged/report.json"))
    assert called.code == report["exit_code"]
    return report


@pytest.mark.parametrize("folder", ["project", "init"])
def test_the_config_keeps_every_key(folder):
    config = msgspec.to_builtins(load_project(V1 / folder).config)
    assert lost(stored(f"{folder}/harness.yaml"), config) == []


@pytest.mark.parametrize("folder", ["project", "init"])
def test_the_locks_are_still_current(project, folder):
    unpack(folder, project)
    checked = project.harness("lock", "--check")
    assert checked.code == 0, checked.output


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("harness.yaml", '"beta>=1", ', "", "no longer asks for beta"),
        ("harness.yaml", "EXTRA_INDEX", "OTHER_INDEX", "indexes have changed"),
        ("harness.yaml", "manylinux_2_34", "manylinux_2_28", "manylinux_2_34"),
        ("pyproject.toml", '["delta"]', "[]", "out of date"),
        ("lockfiles/py3.11/cpu.txt", "\npluggy==", "\nother==", "pytest needs pluggy"),
    ],
)
def test_a_lock_still_tells_what_it_was_made_from(project, name, old, new, complaint):
    unpack("project", project)
    project.write(name, project.read(name).replace(old, new))
    checked = project.harness("lock", "--check")
    assert (checked.code, complaint in checked.output) == (2, True), checked.output


def test_the_holds_keep_every_key():
    holds = msgspec.to_builtins(load_holds(load_project(V1 / "project")))
    assert lost(stored("project/lockfiles/holds.yaml")["holds"], holds) == []


def test_the_ledger_keeps_every_key(project):
    unpack("project", project)
    listed = project.harness("broken", "list", "--json", REPORTS / "single")
    assert listed.code == 0, listed.output
    # The listing gives versions and dates as text, and `test` always as a list.
    entries = yaml.load(project.read("ledger.yaml"), yaml.BaseLoader)
    for entry in entries:
        if isinstance(entry["test"], str):
            entry["test"] = [entry["test"]]
        if "flaky" in entry:
            entry["flaky"] = entry["flaky"] == "true"
    assert lost(entries, json.loads(listed.stdout)["entries"]) == []


def test_the_ledger_gives_the_verdicts_that_it_gave(project):
    unpack("project", project)
    [run] = merge(project, REPORTS / "single", "--rejudge")["runs"]
    assert lost(stored("reports/single/report.json")["tests"], run["tests"]) == []


def test_the_empty_ledger_of_init_lists_nothing(project):
    unpack("init", project)
    listed = project.harness("broken", "list", "--json")
    assert (listed.code, json.loads(listed.stdout)["entries"]) == (0, [])


def test_the_durations_survive_an_update_of_another_suite(project):
    unpack("project", project)
    other = stored("reports/single/report.json")
    other["environment"]["suite"] = "other"
    project.write("other/report.json", json.dumps(other))
    assert project.harness("durations", "other").code == 0
    updated = json.loads(project.read("lockfiles/durations.json"))
    assert "other" in updated["suites"]
    assert lost(stored("project/lockfiles/durations.json"), updated) == []


@pytest.mark.parametrize(("name", "code"), [("single", 1), ("stopped", 1), ("problem", 2)])
def test_a_report_keeps_every_field_and_its_exit_code(project, name, code):
    report = merge(project, REPORTS / name)
    assert lost([stored(f"reports/{name}/report.json")], report["runs"]) == []
    assert report["exit_code"] == code


def test_shards_join_into_the_run_that_they_did(project):
    report = merge(project, REPORTS / "shards")
    runs = stored("reports/merged/report.json")["runs"]
    joined = [run for run in runs if run["environment"]["suite"] == "cpu"]
    assert (lost(joined, report["runs"]), report["exit_code"]) == ([], 0)


def test_a_shard_alone_still_names_the_tests_of_the_other(project):
    report = merge(project, REPORTS / "shards/1")
    missing = [test["id"] for test in report["tests"] if test["verdict"] == "missing"]
    assert missing == ["tests/test_packages.py::test_beta"]


def test_a_merged_report_keeps_every_field(project):
    assert lost(stored("reports/merged/report.json"), merge(project, REPORTS / "merged")) == []


@pytest.mark.parametrize(("name", "kind"), [("bisect.json", Bisection), ("bump.json", Bump)])
def test_the_result_of_a_search_keeps_every_field(name, kind):
    result = msgspec.json.decode((V1 / name).read_bytes(), type=kind)
    assert lost(stored(name), msgspec.to_builtins(result)) == []


def test_the_bot_forgets_nothing_of_its_state():
    state = decode_state((V1 / "state.json").read_text(encoding="utf-8"))
    assert lost(stored("state.json"), json.loads(encode_state(state))) == []


def test_the_noxfile_lists_its_sessions(project):
    unpack("project", project)
    shutil.copy(V1 / "init/noxfile.py", project.root)
    command = [sys.executable, "-m", "nox", "--list"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    sessions = set(re.findall(r"(?m)^[*-] (\S+)", done.stdout))
    assert sessions >= {"cpu", "cpu-3.11", "cpu-3.12", "gpu", "gpu-3.11", "gpu-3.12"}


def test_harness_ci_knows_the_jobs_for_its_own(project):
    unpack("project", project)
    written = project.harness("ci")
    assert (written.code, "does not include" in written.output) == (0, False), written.output
    jobs = yaml.safe_load(project.read(".gitlab/harness.yml"))
    assert jobs.keys() >= stored("project/.gitlab/harness.yml").keys()


def find_command(words):
    """Return the command that the words after `harness` name, and the words that are left."""
    command, words = group, list(words)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name = words.pop(0)
        command = command.get_command(click.Context(command), name)
        assert command, f"the command '{name}' is gone"
    return command, words


def parse(words):
    command, args = find_command(words)
    command.make_context("harness", args)


@pytest.mark.parametrize("folder", ["project", "init"])
def test_each_command_line_of_the_jobs_still_parses(folder):
    jobs = stored(f"{folder}/.gitlab/harness.yml").values()
    lines = [line for job in jobs for line in job.get("script", ()) if line.startswith("harness ")]
    assert len(lines) >= 6
    for line in lines:
        words = shlex.split(line.partition("||")[0])[1:]
        parse(words)
        match words:  # these two hand their flags on unread
            case ["ci", "run", *args]:
                parse(["run", *args])
            case ["ci", "bisect", suite, *flags]:
                parse(["bisect", "--suite", suite, *flags])


@pytest.mark.parametrize("name", stored("commands.json"))
def test_a_command_offers_each_flag_and_argument_that_it_did(name):
    command, left = find_command(name.split()[1:])
    assert left == []
    options = [one for one in command.params if isinstance(one, click.Option)]
    by_flag = {flag: one for one in options for flag in [*one.opts, *one.secondary_opts]}
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    required = []
    for then in stored("commands.json")[name]:
        if "flags" in then:
            assert by_flag.keys() >= set(then["flags"])
            [now] = {by_flag[flag] for flag in then["flags"]}
            assert now.is_flag != then["takes_value"], then
            assert now.multiple or not then["multiple"], then
        else:
            assert arguments, then
            now = arguments.pop(0)
            assert now.nargs in (then["nargs"], -1), then
        if "choices" in then:
            assert set(now.type.choices) >= set(then["choices"])
        if then["required"]:
            required.append(now)
    assert [one for one in command.params if one.required and one not in required] == []


def check_parameters(function, released):
    """Assert that `function` takes each call that it took, with the same defaults."""
    now = inspect.signature(function).parameters
    for position, then in enumerate(released):
        parameter = now[then["name"]]
        if then["kind"] == "POSITIONAL_OR_KEYWORD":
            assert (parameter.kind.name, list(now)[position]) == (then["kind"], then["name"])
        if "default" in then:
            assert repr(parameter.default) == then["default"]
    inspect.signature(function).bind(**{one["name"]: 0 for one in released if "default" not in one})


def test_register_takes_the_parameters_that_it_did():
    check_parameters(register, stored("api.json")["register"])


@pytest.mark.slow
def test_tests_have_the_fixtures_marks_and_options_that_they_had(project):
    api = stored("api.json")
    project.add_test(f"import inspect\nAPI = {api!r}\n{inspect.getsource(check_parameters)}")
    project.add_test("""
        @pytest.mark.parametrize("name", API["fixtures"])
        def test_fixture(request, name):
            fixture = request.getfixturevalue(name)
            for method, parameters in API["fixtures"][name].items():
                check_parameters(getattr(fixture, method), parameters)

        @pytest.mark.parametrize("layout", API["layouts"])
        def test_layout(arrays, expect, layout):
            host = arrays.random((2, 3))
            expect.equal(arrays.put(host, layout), host)

        @pytest.mark.parametrize("option", API["pytest_options"])
        def test_option(pytestconfig, option):
            pytestconfig.getoption(option)

        @pytest.mark.parametrize("name", API["marks"])
        def test_mark(pytestconfig, name):
            [line] = [one for one in pytestconfig.getini("markers") if one.startswith(name)]
            assert all(parameter in line for parameter in API["marks"][name])

        @pytest.mark.no_leaks
        @pytest.mark.timeout(seconds=600)
        def test_marked(): pass

        @pytest.mark.gpu(memory="8GiB", capability="8.0", count=2, exclusive=True)
        def test_gpu(): pass
    """)
    run = project.run("cpu", "-n", 0, "--", "--strict-markers")
    others = {name: verdict for name, verdict in run.verdicts.items() if verdict != "pass"}
    assert (run.code, others) == (0, {"test_gpu": "skip"}), run.output
