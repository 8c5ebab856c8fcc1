"""From 3.12 a counter of CPython's tells code objects apart. Where it cannot, still no name goes stale."""

import json
import os

import pytest
from harness import FREQUENCY, ROOT, SPIN, TARGETS, calls, has, run
from harness.service import Daemon
from interpreters import CACHE

pytestmark = pytest.mark.conda

JOBS = 20
TARGET = TARGETS / "successive_jobs.py"


def python_of(series):
    return CACHE / "pythons" / series / "bin" / "python"


def expect_each_job(pyperfd, command, **options):
    """A stale name would take all the time of a later job. The first may run before its process is known."""
    profile = pyperfd.record_command(command, "-F", FREQUENCY, **options)
    jobs = {name for stack in profile for name in stack.functions if name.startswith("job_")}
    assert jobs | {"job_000"} == {f"job_{number:03}" for number in range(JOBS)}


def place_of_counter(python, series):
    if series == "3.12":
        symbols = {line.split()[-1]: line.split()[0] for line in run("nm", python).splitlines()}
        return int(symbols["_Py_next_func_version"], 16) - int(symbols["_PyRuntime"], 16)
    release = run(python, "--version").split()[1]
    layout = json.loads((ROOT / "offsets" / f"{release}.json").read_text())
    return layout["targets"][run("uname", "-m").strip()]["offsets"]["interpreter_code_counter"]


@pytest.mark.parametrize("series", ["3.12", "3.14", "3.14t"])
def test_new_code_at_an_old_address(pyperfd, series):
    expect_each_job(pyperfd, [python_of(series), TARGET, "compiled", JOBS])


@pytest.mark.parametrize("series", ["3.12", "3.14"])
def test_after_the_counter_has_run_out(pyperfd, series):
    python = python_of(series)
    expect_each_job(pyperfd, [python, TARGET, "compiled", JOBS, place_of_counter(python, series)])


def test_subinterpreters_that_each_count_from_the_start(pyperfd):
    expect_each_job(pyperfd, [python_of("3.14"), TARGET, "in_subinterpreter", JOBS])


def test_a_program_that_restarts_its_interpreter(pyperfd, tmp_path):
    home, program = CACHE / "pythons" / "3.14", tmp_path / "python_host"
    libraries = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lpython3.14"]
    run("gcc", "-o", program, TARGETS / "embedding" / "restarting.c", *libraries)
    expect_each_job(pyperfd, [program, JOBS], env={"PYTHONHOME": str(home)})


def test_a_quiet_process_keeps_its_names_when_another_fills_the_table_of_code(
    pyperfd, launcher, system_python
):
    quiet = launcher.start_ready([python_of("3.12"), SPIN, 1000])
    busy = launcher.start_ready([system_python, TARGETS / "much_code.py", 3000])
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(quiet.pid, cpus[:1])
    os.sched_setaffinity(busy.pid, cpus[-1:])
    daemon = Daemon(pyperfd).start(f"--pid={quiet.pid},{busy.pid}")
    quiet.release()
    daemon.wait_for_samples(has("inner"), 20)
    busy.release()
    busy.wait_for_line("done")
    daemon.wait_for_more_intervals(4)

    history = daemon.stop().history()
    assert daemon.stats["code_objects"] < 2000, "the table should have begun a new generation"
    history.where(lambda stack: stack.pid == quiet.pid).expect(calls("outer", "inner"), 0.95)
