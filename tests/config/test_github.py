"""The `github` section, and the keys that it shares with `gitlab`."""

import pytest

from harness.base import yamlfile
from harness.base.errors import InputError
from harness.config import Config
from harness.config.ci import Role

START = "pythons: [3.12]\nsuites:\n  cpu: {paths: [tests]}\n"


def parse(section):
    return yamlfile.parse(START + section, "harness.yaml", Config).value


def test_an_empty_section_asks_for_github():
    assert parse("github: {}\n").github.label == "gpu"
    assert parse("").github is None


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("label: \"x' || true || '\"", "can't be the label"),
        ("runs-on: []", "is empty"),
        ("default-branch: '*'", "can't be the branch"),
        ("workflows: [../lint.yml]", "can't be called"),
        ("workflows: [harness.yml]", "can't be called"),
        ("token: GITHUB_TOKEN", "not the name of a secret"),
        ("schedules: {bump: weekly}", "is no cron line"),
        ("schedules: {watch: '23 25 * * *'}", "is no cron line"),
        ("statuses: ['ci/*']", "names no single status"),
        ("status-authors: [ci]", "needs 'statuses'"),
        ("statuses: [ci], required: [lint]", "no effect beside 'statuses'"),
        ("jobs: {cpu: {timeout: 30}}", "'timeout' is 30"),
        ("jobs: {cpu: {wheel: true}}", "is no command"),
        ("stage: test", "stage"),
    ],
)
def test_a_wrong_value_is_named_with_its_line(keys, said):
    with pytest.raises(InputError, match=said) as raised:
        parse(f"github: {{{keys}}}\n")
    assert raised.value.message.startswith("harness.yaml:4")
    assert raised.value.fix


def test_a_token_in_place_of_its_name_is_not_shown():
    with pytest.raises(InputError) as raised:
        parse("github: {token: ghp_abcdef123456}\n")
    assert "abcdef" not in raised.value.message + raised.value.fix


def test_the_two_forges_words_for_a_role_rank_alike():
    pairs = [("reporter", "triage"), ("developer", "write"), ("maintainer", "maintain")]
    pairs += [("owner", "admin")]
    for rank, names in enumerate(pairs):
        for other_rank, others in enumerate(pairs):
            answers = {Role(name).is_at_least(Role(other)) for name in names for other in others}
            assert answers == {rank >= other_rank}
