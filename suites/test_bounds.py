"""Calls whose answers are right even where their kernels leave the arrays. The guard sees that."""

import numpy as np


def test_digitize_with_nothing_but_nan_for_bins(xp, expect):
    bins = xp.full(4, np.nan, "float32")
    expect.equal(xp.digitize(xp.arange(3, dtype="float32"), bins), [4, 4, 4])


def test_the_widths_of_peaks_that_do_not_fill_a_block_of_threads(xp, scipy, expect):
    signal, peaks = xp.arange(201.0) % 2, xp.arange(1, 201, 2)
    expect.equal(scipy("signal").peak_widths(signal, peaks)[0], [1.0] * 100)
