import pytest

from harness.ci import names
from harness.model import LockId


@pytest.mark.parametrize(
    "lock_id", [LockId("cpu", "3.9"), LockId("gpu", "3.12", 13), LockId("a.b+c-d", "3.13", 12)]
)
def test_the_name_of_a_job_or_of_its_shard_leads_back_to_the_lock(lock_id):
    job = names.suite_job(lock_id)
    assert names.lock_id_of(job) == names.lock_id_of(f"{job} 2/3") == lock_id
    assert [names.split_shard(name).number for name in (job, f"{job} 2/3")] == [1, 2]


@pytest.mark.parametrize(
    "name",
    ["lint", names.REPORT_JOB, names.bisect_job(LockId("cpu", "3.12")), "harness:../x:py3.12"],
)
def test_no_other_job_has_a_lock(name):
    assert names.lock_id_of(name) is None
