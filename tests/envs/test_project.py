import shutil

import pytest

from harness.base.errors import InputError
from tests.support.locks import run_in

pytestmark = pytest.mark.slow

BUILD = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast"};
    PyMODINIT_FUNC PyInit_fast(void) {
        PyObject *module = PyModule_Create(&definition);
        PyModule_AddIntConstant(module, "value", BASE + ABI);
        return module;
    }
"""


@pytest.fixture(autouse=True)
def backend(index):
    index.mirror("setuptools")


def describe(project, name="mine", more="version = '1.0'", build=BUILD):
    project.write("pyproject.toml", f"{build}[project]\nname = '{name}'\n{more}\n")


def builds(locked):
    return sum(line.startswith("building the project") for line in locked.said)


@pytest.mark.parametrize("layout", ["src/mine/__init__.py", "mine/__init__.py", "mine.py"])
def test_the_sources_are_imported_live_in_any_layout(project, locked, layout, tmp_path):
    describe(project)
    project.configure(project=".")
    locked.lock()
    for value in "12":
        project.write(layout, f"value = {value}")
        with locked.open() as env:
            assert run_in(env, "-c", "import mine; print(mine.value)", cwd=tmp_path) == value
    assert (env.packages["mine"], builds(locked)) == ("1.0", 1)


def test_extras_and_groups_are_locked_and_watched(project, index, locked):
    for name in "abcde":
        index.publish(name, "1.0")
    more = """version = '1'
        dependencies = ['a']
        optional-dependencies = {All = ['mine[x]'], x = ['b', 'mine[all]'], unused = ['e']}
        [dependency-groups]
        test = ['c', {include-group = 'base'}]
        base = ['d']"""
    describe(project, more=more)
    project.configure(project={"extras": ["all"], "groups": ["test"]})
    locked.lock()
    assert {*"abcde", "mine"} & locked.pins().keys() == set("abcd")
    describe(project, more=more.replace("['d']", "['d', 'e']"))
    assert "asks for e" in locked.harness("lock", "--check").output
    project.configure(project={"groups": ["tset"]})
    assert "did you mean 'test'" in locked.harness("lock").output


def test_a_project_that_pytest_depends_on_is_not_replaced_by_its_release(project, locked):
    describe(project, "iniconfig", "version = '0.1'")
    project.write("src/iniconfig/__init__.py", "value = 'sources'")
    project.configure(project=".")
    locked.lock()
    assert "iniconfig" not in locked.pins()
    assert locked.show("iniconfig.value") == "sources"


def test_a_pin_that_hides_the_project_is_an_error(project, index, locked):
    index.publish("mine-binary", "1.0", {"mine/__init__.py": ""})
    describe(project)
    project.write("src/mine/__init__.py", "")
    project.configure(project=".", requires=["mine-binary"])
    locked.lock()
    with pytest.raises(InputError, match="would give the pin mine-binary"), locked.open():
        pass


def test_dependencies_that_only_setup_py_knows_are_locked_and_watched(project, index, locked):
    index.publish("alpha", "1.0")
    index.publish("beta", "1.0")
    script = """from setuptools import setup
setup(name="mine", version="1", py_modules=["mine"], install_requires=["alpha"],
      extras_require={"test": ["beta"]})"""
    project.write("setup.py", script)
    project.write("mine.py", "value = 1")
    project.configure(project={"extras": ["test"]})
    locked.lock()
    assert {"alpha", "beta", "mine"} & locked.pins().keys() == {"alpha", "beta"}
    assert "file:" not in locked.path().read_text()
    assert locked.show("mine.value") == "1"
    project.write("setup.py", script.replace('["alpha"]', "[]"))
    assert locked.harness("lock", "--check").code == 2
    assert "alpha 1.0 removed" in locked.lock()


def test_a_version_from_git_tags_follows_them(project, index, locked):
    index.publish("some-scm", "1.0")
    describe(project, more="dynamic = ['version']", build=BUILD.replace('"]', '", "some-scm"]'))
    project.write(
        "setup.py",
        """
        import setuptools, subprocess
        setuptools.setup(version=subprocess.getoutput("git describe --tags --abbrev=0"))
        """,
    )
    project.write("mine/__init__.py", "")
    project.configure(project=".")
    locked.lock()
    for tag in ("1.0", "2.0"):
        project.commit()
        project.git("tag", tag)
        with locked.open() as env:
            assert env.packages["mine"] == tag


def test_a_project_that_is_not_editable_is_imported_from_its_wheel(project, locked):
    describe(project)
    project.configure(project={"editable": False})
    locked.lock()
    for value in "112":
        project.write("mine/__init__.py", f"value = {value}")
        assert locked.show("mine.value") == value
    assert "site-packages" in locked.show("mine.__file__")
    assert builds(locked) == 2


def test_the_project_is_built_offline_from_gathered_wheels(project, index, locked, tmp_path):
    index.publish("wheel", "1.0", {"unused.py": ""})
    describe(project)
    project.write("src/mine/__init__.py", "value = 1")
    project.configure(project=".")
    locked.lock()
    assert locked.harness("wheels", "cpu", "--out", tmp_path / "wheels").code == 0
    index.stop()
    assert locked.show("mine.value", wheels=tmp_path / "wheels") == "1"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_each_environment_has_an_extension_built_for_its_pins(project, index, locked):
    for abi in (1, 2):
        index.publish("abi", f"{abi}.0", {"abi.py": f"number = {abi}"})
    describe(project, build=BUILD.replace('"]', '", "abi"]'))
    project.write(
        "setup.py",
        """
        import abi, setuptools
        macros = [("ABI", str(abi.number))]
        fast = setuptools.Extension("mine.fast", ["mine/fast.c"], define_macros=macros)
        setuptools.setup(ext_modules=[fast])
        """,
    )
    project.write("mine/__init__.py", "value = 'old'")
    project.write("mine/fast.c", f'#include "base.h"\n{EXTENSION}')
    project.write("mine/base.h", "#define BASE 10")
    suite = {"paths": ["tests"], "project": "."}
    both = {"cpu": suite | {"requires": ["abi<2"]}, "new": suite | {"requires": ["abi>=2"]}}
    project.configure(suites=both)
    locked.lock()
    assert [locked.show("mine.fast.value", name) for name in ("cpu", "new", "cpu")] == [
        "11",
        "12",
        "11",
    ]
    assert not list(project.root.glob("mine/*.so"))

    project.write("mine/__init__.py", "value = 'new'")
    project.add_test("def test_it(): pass")
    project.write("mine/base.h", "#define BASE 10")
    assert (locked.show("mine.value"), builds(locked)) == ("new", 2)
    project.write("mine/base.h", "#define BASE 20")
    assert locked.show("mine.fast.value") == "21"

    project.write("mine/base.h", "#error broken")
    for _ in range(2):
        with pytest.raises(InputError, match="can't be built"), locked.open():
            pass


def test_a_build_without_isolation_sees_the_locks_packages(project, index, locked):
    index.publish("framework", "1.0")
    describe(project)
    project.write("setup.py", "import framework, setuptools; setuptools.setup()")
    project.write("src/mine/__init__.py", "value = 1")
    project.configure(project={"build-isolation": False}, requires=["framework", "setuptools"])
    locked.lock()
    assert locked.show("mine.value") == "1"


def test_a_project_that_is_no_package_gives_its_dependencies_alone(project, index, locked):
    index.publish("alpha", "1.0")
    describe(project, more="version = '1'\ndependencies = ['alpha']", build="")
    project.configure(project={"install": False})
    locked.lock()
    with locked.open() as env:
        assert env.packages.keys() & {"alpha", "mine"} == {"alpha"}


def test_a_project_deep_in_a_checkout_is_built_with_what_lies_around_it(project, locked):
    project.write("../VERSION", "4.2")
    project.write(
        "python/pyproject.toml", f"{BUILD}[project]\nname = 'mine'\ndynamic = ['version']"
    )
    script = "import setuptools; setuptools.setup(version=open('../../VERSION').read())"
    project.write("python/setup.py", script)
    project.write("python/mine/__init__.py", "value = 1")
    project.configure(project="python")
    project.git("-C", "..", "init", "-q")
    locked.lock()
    with locked.open() as env:
        assert env.packages["mine"] == "4.2"
        assert run_in(env, "-c", "import mine; print(mine.__file__)", cwd="/") == str(
            project.root / "python/mine/__init__.py"
        )


def test_an_extension_that_only_the_user_has_built_is_never_imported(project, locked):
    describe(project)
    project.write("src/mine/__init__.py", """
        from mine import slow
        try:
            import mine.fast
        except ImportError as error:
            fast = type(error).__name__
    """)  # fmt: skip
    project.write("src/mine/slow.py", "value = 'source'")
    project.write("src/mine/fast.c", "No build compiles this any more.")
    project.write(".gitignore", "*.so")
    project.configure(project=".")
    locked.lock()
    project.commit()
    for name in ("fast", "slow"):
        project.write(f"src/mine/{name}.abi3.so", "Loading this would be an ImportError.")
    with locked.open() as env:
        shown = run_in(env, "-c", "import mine; print(mine.slow.value, mine.fast)")
    assert shown == "source ModuleNotFoundError"


def test_a_module_that_meson_does_not_install_is_not_imported(project, locked):
    # This backend has meson-python's name, and like it installs only the files that are listed.
    project.write("backend/mesonpy.py", "from setuptools.build_meta import *")
    build = BUILD.replace('"setuptools.build_meta"', '"mesonpy"\nbackend-path = ["backend"]')
    more = "version = '1'\n[tool.setuptools]\npy-modules = ['mine.listed']"
    describe(project, more=more, build=build)
    for name in ("__init__.py", "listed.py", "forgotten.py", "kernel.c", "tests/helper.py"):
        project.write(f"mine/{name}", "")
    project.configure(project=".", paths=["mine/tests"])
    locked.lock()
    code = "import mine.listed, mine.tests.helper\n"
    code += "try: import mine.forgotten\nexcept ImportError as error: print(error)"
    with locked.open() as env:
        assert "does not install mine.forgotten" in run_in(env, "-c", code)


@pytest.mark.parametrize("has_extension", [False, True])
def test_a_library_that_is_loaded_by_its_path_is_found_or_a_hint_says_how(
    project, locked, has_extension
):
    describe(project)
    project.write("src/mine/kern.c", "int two(void) { return 2; }")
    project.write("src/mine/fast.c", EXTENSION.replace("BASE + ABI", "1"))
    names = ["kern", "fast"] if has_extension else ["kern"]
    modules = f"[Extension('mine.' + name, [f'src/mine/{{name}}.c']) for name in {names}]"
    project.write("setup.py", f"from setuptools import *\nsetup(ext_modules={modules})")
    project.write(
        "src/mine/__init__.py",
        "import ctypes, glob\nlib = ctypes.CDLL(glob.glob(__path__[0] + '/kern*.so')[0])",
    )
    project.add_test("import mine\ndef test_it(): assert mine.lib.two() == 2")
    project.configure(project=".")
    locked.lock()
    called = project.run(locked=True)
    assert (called.code, "set 'editable: false'" in called.output) == (has_extension, has_extension)
