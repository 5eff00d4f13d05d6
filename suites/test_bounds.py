"""Calls whose answers are right even where their kernels leave the arrays. The guard sees that."""

import numpy as np
import pytest

experimental = pytest.mark.filterwarnings("ignore:.* is experimental:FutureWarning")


@pytest.fixture
def signal(scipy):
    return scipy("signal")


@pytest.fixture
def spatial(scipy):
    return scipy("spatial")


def test_digitize_with_nothing_but_nan_for_bins(xp, expect):
    bins = xp.full(4, np.nan, "float32")
    expect.equal(xp.digitize(xp.arange(3, dtype="float32"), bins), [4, 4, 4])


@experimental
def test_the_widths_of_peaks_that_do_not_fill_a_block_of_threads(xp, signal, expect):
    wave, peaks = xp.arange(201.0) % 2, xp.arange(1, 201, 2)
    expect.equal(signal.peak_widths(wave, peaks)[0], [1.0] * 100)


@experimental
def test_a_periodic_search_tree_whose_last_node_has_one_child(xp, spatial):
    tree = spatial.KDTree(xp.asarray([[0.1, 0.1], [0.2, 0.2]]), boxsize=1.0)
    _, nearest = tree.query(xp.asarray([[0.3, 0.3]]))
    assert nearest.ravel().tolist() == [1]
