"""Sampling is in step with no schedule. tests/unit/test_tick_periods.c measures the error more finely."""

from statistics import mean

from harness import TARGETS, has
from harness.profiler import TARGET_NICE

FREQUENCIES = [19, 25, 99, 100]
PERIODS = [0.001, *(1 / frequency for frequency in FREQUENCIES), 1]
SECONDS = 5
# The most ticks that one clock gives between two draws of its period, all of which may hit one job.
TICKS_PER_DRAW = 28


def test_equal_jobs_get_equal_shares_at_every_period(pyperfd, system_python, launcher):
    target = launcher.start_ready([system_python, TARGETS / "scheduled.py", SECONDS, *PERIODS])
    target.favour(TARGET_NICE)
    options = ["--pid", target.pid, "--frames", "python"]
    recordings = [
        (frequency, pyperfd.start_recording(*options, "-F", frequency, "--mode", mode))
        for frequency in FREQUENCIES
        for mode in ("cpu", "wall")
    ]
    target.release()
    target.wait_for_line("done")

    squares = []  # of each error, in units of the variance that ticks at random times would have
    for frequency, recording in recordings:
        running = recording.stop().under("descend").without(has("[run queue]"))
        assert running.total > SECONDS * frequency / 2
        for level, turns in enumerate(target.facts["turns"]):
            for number, count in enumerate(turns):
                expected = running.total * count / sum(turns)
                error = running.count(has(f"job_{level}_{number}")) - expected
                limit = 4 * (0.75 * expected) ** 0.5 + TICKS_PER_DRAW
                assert abs(error) < limit, f"a period of {PERIODS[level]} s at {frequency} Hz"
                squares.append(error**2 / (0.75 * expected))
    assert mean(squares) < 2
