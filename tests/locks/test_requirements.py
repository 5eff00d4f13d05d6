import pytest

from harness.locks.requirements import Declaration, name_of


def test_a_declaration_has_the_version_and_the_requirements_of_the_header_alone():
    declaration = Declaration.read(
        "Name: alpha\nVersion: 1.0\nRequires-Dist: Beta[x] (>=2)\n"
        "Requires-Dist: gamma; extra == 'all'\n\nRequires-Dist: in-the-readme\n"
    )
    assert (declaration.version, declaration.is_complete) == ("1.0", True)
    assert list(map(str, declaration.requires)) == ["Beta[x]>=2", 'gamma; extra == "all"']


def test_a_requirement_that_cannot_be_read_is_left_out_and_makes_it_incomplete():
    declaration = Declaration.read("Version: 1\nRequires-Dist: a (>dev)\nRequires-Dist: b\n")
    assert (list(map(name_of, declaration.requires)), declaration.is_complete) == (["b"], False)


@pytest.mark.parametrize("metadata", ["", "Name: alpha\n"])
def test_metadata_without_a_version_is_incomplete(metadata):
    declaration = Declaration.read(metadata)
    assert (declaration.version, declaration.requires, declaration.is_complete) == ("", (), False)


def test_a_requirements_name_is_normalised():
    assert name_of("My_Package.x[all]>=1; os_name == 'posix'") == "my-package-x"
