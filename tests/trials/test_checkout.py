"""A commit is checked out apart from the user's working tree."""

from harness.trials.checkout import check_out_project


def test_a_project_in_a_subfolder_is_found_in_the_checkout_of_an_older_commit(project, tmp_path):
    project.write("lib/data.txt", "old")
    old = project.commit()
    project.write("lib/data.txt", "new")
    project.commit()

    folder = check_out_project(project.root / "lib", old, tmp_path / "tree")

    assert folder == tmp_path / "tree/lib"
    assert ((folder / "data.txt").read_text(), project.read("lib/data.txt")) == ("old", "new")
