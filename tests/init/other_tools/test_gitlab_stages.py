import pytest

from harness.ci.gitlab import CI_FILE, render_jobs
from harness.init.adoption import Adoption, _check_stage


@pytest.mark.parametrize(
    ("ci", "stage", "told"),
    [
        ("stages: [lint, deploy]\na: {script: !reference [b, c]}", "lint", "are in 'lint'"),
        ("stages: [build, Unit tests]", "Unit tests", "are in 'Unit tests'"),
        ("include: [{local: /more.yml}]", "qa", "are in 'qa'"),
        ("stages: [.pre]", "test", "add 'test'"),
        ("stages: [lint, test]", "test", None),
        ("a: {script: [make]}", "test", None),
    ],
)
def test_the_jobs_get_a_stage_that_exists(drafted, ci, stage, told):
    project = drafted(more={CI_FILE: ci, "more.yml": "stages: [qa]"}).project
    assert f"stage: {stage}\n" in render_jobs(project)
    adoption = Adoption(project, {"harness.yaml": ""})
    _check_stage(adoption)
    assert [told in note for note in adoption.notes] == ([True] if told else [])
