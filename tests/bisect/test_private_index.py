import json

import pytest


@pytest.mark.slow
def test_a_bisection_crosses_from_the_default_index_to_a_private_one(
    project, index, make_index, locked, monkeypatch, tmp_path
):
    nightly = make_index()
    nightly.protect()
    index.publish("stack", "1.0", {"stack.py": "works = True"})
    for day in (1, 2, 3):
        nightly.publish("stack", f"2.0.dev{day}+cu13", {"stack.py": f"works = {day < 2}"})
    project.add_test("def test_it(): import stack; assert stack.works")
    project.configure(requires=["stack"])
    locked.lock()
    good = locked.path().rename(tmp_path / "good.txt")
    monkeypatch.setenv("NIGHTLY", nightly.url)
    project.configure(requires=["stack>=1.0.dev0"], indexes=["${NIGHTLY}"])
    locked.lock()

    called = locked.harness("bisect", "--good", good, "--out", tmp_path / "out")
    assert called.code == 0, called.output
    (culprit,) = json.loads((tmp_path / "out/bisect.json").read_text())["culprits"]
    assert (culprit["last_good"], culprit["first_bad"]) == ("2.0.dev1+cu13", "2.0.dev2+cu13")
    stored = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert "FAKE" not in called.output + "".join(path.read_text() for path in stored)
