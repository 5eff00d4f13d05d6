import json
import shlex
import shutil

import pytest

from harness.base.errors import InputError
from harness.model import Drift, Shard
from harness.runner import Progress
from harness.runs import pins
from harness.runs.recipe import check_sources, read_recipe
from harness.runs.reproduce import pick_run
from tests.support.project import PYTHON
from tests.support.runs import failed, make_run, make_shards, passed, write_run

TESTS = """
import alpha

@pytest.mark.parametrize("name", ["it's a [µ]", "b"])
def test_version(name, request):
    seed = request.config.getoption("--harness-seed")
    facts = alpha.__version__, int(seed), os.environ.get("TZ"), name[0]
    assert facts != ("1.0", 7, "Asia/Tokyo", "i")
"""


def edited(folder, **facts):
    report = json.loads((folder / "report.json").read_text())
    report["environment"] |= facts
    (folder / "report.json").write_text(json.dumps(report))
    return report["environment"]


def test_a_failure_comes_back_from_the_artifact_alone(project, index):
    project.env.update(index.env)
    index.publish("alpha", "1.0")
    project.configure(requires=["alpha"], workers=0)
    project.add_test(TESTS)
    project.harness("lock")
    then = project.commit()
    in_ci = project.run("cpu", "--seed", "7", locked=True, env={"TZ": "Asia/Tokyo"})
    assert in_ci.code == 1, in_ci.output
    index.publish("alpha", "2.0")
    project.harness("lock", "--upgrade")
    project.commit()
    shutil.rmtree(project.root / ".harness")
    edited(in_ci.folder, driver="570.1")
    lock = project.read(f"lockfiles/py{PYTHON}/cpu.txt")

    again = project.harness("reproduce", in_ci.folder, env={"TZ": None})
    assert again.code == 1, again.output
    assert again.stdout.endswith("Reproduced 1 of 1 failure.\n")
    assert "(exit 1): 1 regression\n" in again.stdout
    unmatched = again.stdout.partition("Not matched")[2].partition("For its code")[0]
    assert [line.split()[0] for line in unmatched.splitlines()[1:]] == ["commit", "driver"]
    assert f"git switch --detach {then}" in again.stdout
    assert project.read(f"lockfiles/py{PYTHON}/cpu.txt") == lock

    # Its rerun command keeps to the old packages, where the first run's takes today's lock.
    for printed, code in ((again, 1), (in_ci, 0)):
        rerun = shlex.split(printed.stdout.partition("rerun: ")[2].splitlines()[0])
        assert project.harness(*rerun[1:], env={"TZ": "Asia/Tokyo"}).code == code

    # The same run, as if it had used the packages of an image.
    packages = in_ci.report["environment"]["packages"] | {"alpha": "1.0+image", "inhouse": "3"}
    edited(in_ci.folder, use_installed=True, lock_text="", packages=packages)
    from_image = project.harness("reproduce", in_ci.folder)
    assert "Reproduced 1 of 1" in from_image.stdout, from_image.output
    rows = [line.split() for line in from_image.stdout.splitlines()]
    assert ["alpha", "1.0+image", "1.0"] in rows
    assert ["inhouse", "3", "-"] in rows


def test_a_failure_that_does_not_come_back_is_named(project, tmp_path):
    project.add_test("def test_a(): pass\ndef test_b(): assert False")
    run = make_run(failed("test_a"), passed("test_b"), pytest_args=("-p", "evil"))
    done = project.harness("reproduce", write_run(tmp_path / "ci", run), "--use-installed")
    assert done.code == 0, done.output
    assert "Reproduced 0 of 1 failure.\n  tests/test_it.py::test_a: here passed" in done.stdout
    assert "if you trust them, add: -- -p evil" in done.stdout


def test_options_in_a_reports_lock_are_dropped_and_named():
    options = ["--index-url https://evil.example/simple", "-f /tmp", "-e ./evil"]
    run = make_run(lock_text="\n".join([*options, "alpha==1.0"]))
    assert pins.lock_of(run.environment).text == "alpha==1.0\n"
    said = "\n".join(read_recipe(run).left_out)
    assert all(option in said for option in options)


@pytest.mark.parametrize("line", ["-r /etc/passwd", "alpha==1 --config-settings=x=y", "alpha>=1"])
def test_a_lock_with_more_than_pins_is_refused(line):
    with pytest.raises(InputError, match="the report's lock:1"):
        pins.lock_of(make_run(lock_text=line).environment)


def test_installed_packages_cannot_carry_options_either():
    packages = {"alpha": "1.0", "-e": "1", "beta": "1\n-i https://evil.example", "gamma": "2\n"}
    run = make_run(use_installed=True, packages=packages)
    assert pins.lock_of(run.environment).text == "alpha==1.0\n"
    assert len(read_recipe(run).left_out) == 3


def test_what_was_installed_wins_over_the_lock_that_it_drifted_from():
    git = f"beta @ git+https://host.example/beta@{'a' * 40}"
    run = make_run(
        use_installed=True,
        lock_text=f"alpha==1.0\n{git}\n",
        packages={"alpha": "2.0", "beta": "0.1"},
        drift=(Drift("alpha", "1.0", "2.0"),),
    )
    assert pins.lock_of(run.environment).text == f"alpha==2.0\n{git}\n"


def test_a_pin_from_a_url_that_the_project_does_not_have_needs_trust(project, home, cli, tmp_path):
    def run_with(host, letter):
        return make_run(
            failed("a"), python=PYTHON, lock_text=f"beta @ git+file:///{host}/beta@{letter * 40}\n"
        )

    project.write(f"lockfiles/py{PYTHON}/cpu.txt", run_with("ours", "a").environment.lock_text)
    check_sources(pins.lock_of(run_with("ours", "b").environment), home)
    done = cli("reproduce", write_run(tmp_path / "ci", run_with("theirs", "a")))
    assert done.code == 2
    assert "file:///theirs/beta" in done.err
    assert "--trust-urls" in done.err
    assert not (home.root / ".harness/envs").exists()


@pytest.mark.parametrize(
    ("given", "taken", "refused"),
    [
        ("-x -k fft -m 'not slow' -W error tests", "-m 'not slow' -W error", ""),
        ("-Werror::DeprecationWarning --tb=short", "-Werror::DeprecationWarning --tb=short", ""),
        ("-p evil --basetemp=/home", "", "-p evil --basetemp=/home"),
        ("-W error:x:evil.Mod", "", "-W error:x:evil.Mod"),
        ("-m -pevil", "", "-m -pevil"),
        ("@args.txt -o addopts=-pevil", "", "@args.txt -o addopts=-pevil"),
    ],
)
def test_only_harmless_pytest_arguments_are_taken_from_a_report(given, taken, refused):
    recipe = read_recipe(make_run(failed("a"), pytest_args=tuple(shlex.split(given))))
    assert recipe.pytest_args == tuple(shlex.split(taken))
    assert "".join(recipe.left_out).partition("add: -- ")[2] == refused


@pytest.mark.parametrize("test", ["-pevil::a", "/tmp/evil.py::a", "t/../../evil.py::a", "@f::a"])
def test_a_test_outside_the_project_is_refused(test):
    with pytest.raises(InputError, match="not in the project"):
        read_recipe(make_run(failed(test)))


def test_only_variables_that_load_nothing_are_taken_from_a_report(monkeypatch):
    monkeypatch.setenv("CUPY_TF32", "1")
    hostile = {"LD_PRELOAD": "x.so", "PYTEST_ADDOPTS": "-pevil", "PYTHONPATH": "x"}
    hostile |= {"PYTHONWARNINGS": "ignore::evil.Mod", "LANG": "/tmp/x"}
    variables = read_recipe(make_run(variables={**hostile, "OMP_NUM_THREADS": "73"})).variables
    assert not variables.keys() & hostile.keys()
    assert (variables["OMP_NUM_THREADS"], variables["CUPY_TF32"]) == ("73", "")


def test_a_failure_that_depends_on_order_is_run_among_its_shards_tests():
    tests = passed("a"), failed("b", depends_on_order=True)
    recipe = read_recipe(make_run(*tests, shard=Shard(1, 2, ("c",)), workers=0))
    assert (recipe.only, recipe.workers) == (tuple(test.id for test in tests), 0)


@pytest.mark.parametrize("given", [["-k", "a"], ["tests/test_it.py::a"]])
def test_the_users_own_choice_of_tests_replaces_the_reports(given):
    recipe = read_recipe(make_run(failed("a"), failed("b")), given_args=given)
    assert (recipe.only, recipe.pytest_args) == ((), tuple(given))


def test_of_a_pipelines_reports_the_red_run_is_taken():
    runs = [make_run(passed("a"), python="3.11.1"), *make_shards(2, passed("a"), failed("b"))]
    assert read_recipe(pick_run(runs, None, Progress())).only == ("tests/test_it.py::b",)
    assert pick_run(runs, "cpu-3.11", Progress()) == runs[0]
    with pytest.raises(InputError):
        pick_run(runs, "gpu", Progress())
