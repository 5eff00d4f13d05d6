from hypothesis import given, settings
from hypothesis import strategies as st

from harness.reports import tables
from tests.support.runs import failed, passed


@settings(max_examples=30)
@given(st.lists(st.tuples(*[st.integers(0, 60)] * 3, st.booleans()), max_size=150))
def test_every_row_is_the_sum_of_the_rows_under_it(cases):
    results = [(failed if red else passed)(f"d{a}/t{b}.py::f{c}") for a, b, c, red in cases]
    rows = [node for _, node in tables.tree_rows("cpu", results)]
    assert rows[0].counts.total() == len(results)
    for node in rows:
        if node.children:
            assert sum(child.counts.total() for child in node.children) == node.counts.total()


def test_the_tree_has_a_level_for_each_folder_and_name_but_none_for_parameters():
    results = [passed("t/[old]/a.py::TestA::test_x[1/2::3]"), failed("t/[old]/b.py")]
    assert [(indent, node.name) for indent, node in tables.tree_rows("cpu", results)] == [
        (0, "cpu"),
        (1, "t/[old]/"),
        (2, "a.py"),
        (3, "TestA"),
        (4, "test_x"),
        (2, "b.py"),
    ]
