"""Every sample goes to the thread and the process that ran, with that thread's own frames."""

import pytest
from harness import FREQUENCY, SPIN, TARGETS, calls, first_of, has, work
from interpreters import CACHE

WORKERS = ["in_python", "in_zlib", "in_helper"]


@work(threads=True)
def workers(python, seconds_for):
    return [python, TARGETS / "workers.py", seconds_for(600, at_most=0.35)]


def of_thread(profile, name):
    return profile.where(lambda stack: stack.tid == profile.facts["tids"][name])


def thread_role(profile):
    """The only thread that the target does not name, the main one apart, is the native one."""
    roles = {tid: role for role, tid in profile.facts["tids"].items()}
    return lambda stack: "main" if stack.tid == stack.pid else roles.get(stack.tid, "native_thread")


@pytest.mark.portable
def test_threads_get_their_shares_with_or_without_the_gil(workers):
    workers.expect_split(workers.facts["times"], thread_role(workers), points=4)


@pytest.mark.portable
def test_each_thread_has_its_own_frames(workers):
    for name in WORKERS:
        of_thread(workers, name).expect(calls("_bootstrap", "run", name), 0.95)
        assert workers.under(name).counts_by(thread_role(workers)).keys() == {name}


@pytest.mark.portable
def test_native_work_with_the_gil_released_is_under_its_python_caller(workers):
    of_thread(workers, "in_helper").expect(calls("in_helper", "spin_native"), 0.9)
    of_thread(workers, "in_zlib").expect(lambda stack: stack.leaf and stack.leaf.file.startswith("libz"), 0.8)


@pytest.mark.portable
def test_a_thread_that_never_runs_python_borrows_no_frames(workers, python):
    native = workers.where(lambda stack: thread_role(workers)(stack) == "native_thread")
    native.expect(lambda stack: not stack.of_kind("python") and not has("[python walk failed]")(stack), 1)
    native.expect(calls(*["native_thread"] * python.whole_native_stacks, "spin_native"), 0.9)


@pytest.mark.portable
def test_a_sleeping_thread_gets_nothing(workers):
    assert workers.total > 0
    assert of_thread(workers, "asleep").total == 0


@pytest.mark.portable
def test_threads_have_the_names_that_python_gave(workers):
    for name in WORKERS:
        of_thread(workers, name).expect(lambda stack: stack.thread == "worker " + name, 0.95)


@work(threads=True)
def turns(python, seconds_for):
    return [python, TARGETS / "short_threads.py", 0.6]


def test_threads_that_another_threads_search_has_passed_get_their_own_frames(pyperfd, python):
    """The oldest works first, and its state is the last in the interpreter's list."""
    profile = pyperfd.record_work([python, TARGETS / "many_threads.py", 100], "-F", FREQUENCY, "--threads")
    jobs = {int(tid): job for tid, job in profile.facts["jobs"].items()}
    assert profile.facts["idents"] < len(jobs), "the C library did not reuse the threads' memory"

    job_of = first_of(jobs.values())
    profile.expect(lambda stack: job_of(stack) in (None, jobs.get(stack.tid)), 1)
    assert len({job_of(stack) for stack in profile} - {None}) > 0.95 * len(jobs)


@pytest.mark.conda
@pytest.mark.parametrize("how, series", [("forking", "3.14"), ("exiting", "3.9")])
def test_a_new_thread_never_gets_the_frames_of_a_dead_one(pyperfd, how, series):
    command = [CACHE / "pythons" / series / "bin/python", TARGETS / "dead_threads.py", how]
    profile = pyperfd.record_work(command, "-F", FREQUENCY, "--threads")
    heirs = {int(tid) for tid, is_heir in profile.facts["workers"].items() if is_heir}
    assert heirs, "the C library did not reuse the threads' memory"

    assert heirs <= {stack.tid for stack in profile.under("work")}
    # Until a thread has frames of its own, only a state that is still listed has any.
    of_heirs = profile.where(lambda stack: stack.tid in heirs)
    of_heirs.expect(lambda stack: not has("idle")(stack), 1 if how == "forking" else 0.9)


@pytest.mark.portable
def test_a_short_thread_never_gets_its_predecessors_frames_or_name(turns):
    jobs = {int(tid): job for tid, job in turns.facts["jobs"].items()}
    assert turns.facts["idents"] < len(jobs) / 2, "the C library did not reuse the threads' memory"

    job_of = first_of(jobs.values())
    turns.expect(lambda stack: job_of(stack) in (None, jobs.get(stack.tid)), 1)
    turns.expect(lambda stack: stack.thread == jobs.get(stack.tid) or "job_" not in stack.thread, 1)
    turns.where(lambda stack: stack.tid in jobs).expect(job_of, 0.8)
    turns.under("spin_native").expect(lambda stack: not stack.of_kind("python"), 1, samples=5)


@work(forks=True)
def family(python, seconds_for):
    return [python, TARGETS / "family.py", seconds_for(600, at_most=0.3)]


@pytest.mark.portable
def test_descendants_have_their_own_pids_and_frames(family):
    assert len({pid for pid, _ in family.facts.values()}) == 3
    for name, (pid, _) in family.facts.items():
        family.under(name).expect(lambda stack: stack.pid == pid and calls("<module>", name)(stack), 1)
    times = {name: time for name, (_, time) in family.facts.items()}
    family.where(first_of(times)).expect_split(times, first_of(times), points=4)


def test_a_command_is_followed_into_its_descendants(pyperfd, python):
    profile = pyperfd.record_command([python, TARGETS / "family.py", 0.2], "-F", FREQUENCY)
    for name, (pid, _) in profile.facts.items():
        profile.under(name).expect(lambda stack: stack.pid == pid, 1, samples=360)
    assert len(profile.facts) == 3


def test_no_children_leaves_descendants_out(pyperfd, python):
    profile = pyperfd.record_work([python, TARGETS / "family.py", 0.2], "-F", FREQUENCY, "--no-children")
    profile.expect(lambda stack: stack.pid == profile.facts["in_parent"][0], 1)
    profile.expect(has("in_parent"), 0.9)


@pytest.mark.parametrize("arguments, followed", [([], True), (["--no-children"], False)])
def test_children_older_than_the_recording(pyperfd, python, launcher, arguments, followed):
    shell = launcher.start_ready(["/bin/sh", "-c", '"$@"; exit', "sh", python, SPIN, 0.4])
    profile = pyperfd.record_target(shell, "-F", FREQUENCY, *arguments)
    if followed:
        profile.where(lambda stack: stack.pid != shell.pid).expect(calls("outer", "inner"), 0.9)
    else:
        assert profile.count(lambda stack: stack.pid != shell.pid) == 0


def test_threads_are_added_up_by_default(pyperfd, python):
    profile = pyperfd.record_work([python, TARGETS / "workers.py", 0.1], "-F", FREQUENCY)
    profile.expect(lambda stack: stack.tid is None, 1)
    assert profile.counts_by(first_of(WORKERS)).keys() >= set(WORKERS)
