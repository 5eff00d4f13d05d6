from concurrent.futures import ThreadPoolExecutor

from harness.envs import bytecode


def test_users_of_one_environment_may_link_its_bytecode_at_once(tmp_path):
    mirror = bytecode.prefix() / tmp_path.relative_to("/")
    with ThreadPoolExecutor(4) as pool:
        for release in range(20):
            keys = {f"package{n}": f"key{release}" for n in range(30)}
            list(pool.map(bytecode.link_packages, [tmp_path] * 4, [keys] * 4))
            assert {name: (mirror / name).resolve().name for name in keys} == {
                name: f"{name}-key{release}" for name in keys
            }
