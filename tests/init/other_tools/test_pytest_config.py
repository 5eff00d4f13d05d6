from tests.init.drafts import PROJECT


def test_a_required_plugin_is_added_unless_the_suite_has_it_in_any_spelling(drafted):
    draft = drafted(f"""{PROJECT}
        [dependency-groups]
        test = ["pytest-mock"]
        [tool.pytest.ini_options]
        required_plugins = ["Pytest_Mock", "pytest-env>=1", "not a requirement"]
    """)
    assert draft.suite["requires"] == ["pytest-env>=1"]
