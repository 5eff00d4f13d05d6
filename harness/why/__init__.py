"""`harness why`: explain each cause of a red run, with proof."""
