"""Printing a benchmark's figures beside their targets."""

import os
import platform

SIGNIFICANCE = 0.01


class Scorecard:
    """Use as a context manager: it exits with 1 if a target was missed."""

    def __init__(self, title):
        print(f"{title} ({os.cpu_count()} cores, {platform.machine()}, load {os.getloadavg()[0]:.1f})", flush=True)
        self._missed = False

    def speedup(self, name, seconds, baseline_seconds, target):
        """Ours must be at least `target` times as fast as the baseline."""
        ratio = baseline_seconds / seconds
        figures = f"{duration(seconds)} against {duration(baseline_seconds)}: {ratio:.1f}x as fast"
        self.row(name, figures, f"{target:g}x", ratio >= target)

    def overhead(self, name, seconds, baseline_seconds, target):
        """Ours may take at most `target` times as long as the baseline."""
        ratio = seconds / baseline_seconds
        figures = f"{duration(seconds)} against {duration(baseline_seconds)}: {ratio:.2f}x as long"
        self.row(name, figures, f"at most {target:g}x", ratio <= target)

    def row(self, name, figures, target, met):
        self._missed |= not met
        print(f"  {'met   ' if met else 'MISSED'}  {name}: {figures} (target: {target})", flush=True)

    def note(self, name, figures):
        print(f"          {name}: {figures}", flush=True)

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if self._missed and error is None:
            raise SystemExit(1)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"


def sign_test(better, worse):
    """The one-sided p of paired outcomes."""
    from scipy.stats import binomtest

    wins = [bool(a > b) for a, b in zip(better, worse, strict=True) if a != b]
    return binomtest(sum(wins), len(wins), alternative="greater").pvalue if wins else 1.0
