"""From attempts to figures: the summary, statistics and comparisons."""
