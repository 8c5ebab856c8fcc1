"""Help, wrong usage, what is refused before sampling, and the ways that a recording ends."""

import re
import signal

import pytest
from harness import FREQUENCY, ROOT, SPIN, calls, wait_until
from viewers.terminal import Terminal

pytestmark = pytest.mark.sanitize


def expect_one_message(process, cause, remedy):
    assert process.stdout == ""
    assert re.fullmatch(r"pyperfd: .*\n(  .*\n)?", process.stderr)
    assert cause in process.stderr.splitlines()[0] and remedy in process.stderr


def test_the_version_is_the_makefiles(pyperfd):
    version = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    assert pyperfd.run("--version").stdout == pyperfd.run("-V").stdout == f"pyperfd {version}\n"


def test_help_agrees_with_the_reference(pyperfd):
    commands = re.findall(r"^  pyperfd ([a-z]+) ", pyperfd.run("--help").stdout, re.MULTILINE)
    assert sorted(set(commands)) == [
        "daemon",
        "diff",
        "doctor",
        "dump",
        "heap",
        "history",
        "report",
        "top",
        "view",
    ]

    offered = set()
    for command in ["record", *commands]:
        text = pyperfd.run(command, "--help").stdout
        offered |= set(re.findall(r"^  (?:-., |    )(--[a-z-]+)", text, re.MULTILINE))
    rows = re.findall(r"^\| (`-.*?) \|", (ROOT / "docs" / "reference.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"--[a-z][a-z-]+", " ".join(rows))) == offered


@pytest.mark.parametrize("command", ["record", "daemon"])
def test_help_is_wrapped_for_a_terminal(pyperfd, launcher, command):
    screen = Terminal(launcher, [pyperfd, command, "--help"], columns=80, rows=100).wait_for_clean_exit()
    assert screen.split()[2:-3] == pyperfd.run(command, "--help").stdout.split()
    assert all(
        line.startswith("  ") for line in screen.split("Options:\n")[1].split("\n\n")[0].split("\n")[:-1]
    )


WRONG_USAGE = [
    ("", "nothing to profile", "--pid N"),
    ("dump", "no process to dump", "--pid N"),
    ("dump --all -s", "--subprocesses has no process", "--pid N"),
    ("dump --all --pid 1", "more than one kind of target", "--all"),
    ("--pid 1 --bogus", "unknown option '--bogus'", "pyperfd --help"),
    ("--pid 1 --freq 99", "unknown option '--freq'", "pyperfd --help"),
    ("--pid 1 -x", "unknown option '-x'", "pyperfd --help"),
    ("--pid 1 --json", "an option of 'pyperfd dump'", "pyperfd --help"),
    ("top --pid 1 -o x", "not of 'pyperfd top'", "pyperfd top --help"),
    ("--pid 1 --output", "--output needs a value", "--output PATH"),
    ("--pid 1 --output --threads", "--output needs a value", "--output PATH"),
    ("--pid 1,x", "bad value '1,x' for --pid", "process ID"),
    ("--pid 0", "bad value '0' for --pid", "process ID"),
    ("--pid 1 -d soon", "bad value 'soon' for --duration", "30s"),
    ("--pid 1 -F 0", "bad value '0' for --frequency", "from 1 to"),
    ("--pid 1 -f png", "bad value 'png' for --format", "pprof, folded, html, svg, chrometrace or speedscope"),
    ("--pid 1 -f chrometrace --mode memory", "chrometrace needs the order", "-f html"),
    ("--pid 1 -f chrometrace --mode tasks", "chrometrace needs the order", "-f html"),
    ("history -f chrometrace", "chrometrace needs the order", "-f html"),
    ("--pid 1 --mode idle", "bad value 'idle' for --mode", "cpu, wall, off-cpu, stalls, tasks or memory"),
    ("--pid 1 --frames all", "bad value 'all' for --frames", "merged, python or full"),
    ("--pid 1 --unwind dwarf", "bad value 'dwarf' for --unwind", "auto or fp"),
    ("--pid 1 --all", "more than one kind of target", "one of"),
    ("--all --no-children", "--no-children", "--pid"),
    ("--pid 1 --gil --mode off-cpu", "does not go with", "who waits"),
    ("--pid 1 -o ./same --stats same", "are both same", "of its own"),
    ("4242", "unexpected argument '4242'", "--pid 4242"),
    ("python3 job.py", "unexpected argument 'python3'", "put -- before it"),
    ("--", "no command after --", "--help"),
    ("dump -- true", "runs no command", "dump --help"),
    ("-o - -- true", "both would write to standard output", "Give a file"),
    ("--pid 1 --native", "unknown option '--native'", "always"),
    ("--pid 1 --idle", "unknown option '--idle'", "--mode wall"),
]


@pytest.mark.parametrize("words, cause, remedy", WRONG_USAGE, ids=[case[0] for case in WRONG_USAGE])
def test_wrong_usage_gets_one_message_with_the_remedy(pyperfd, namespace, words, cause, remedy):
    expect_one_message(pyperfd.inside(namespace).run(*words.split(), status=2), cause, remedy)


@pytest.mark.parametrize("command", ["record", "dump"])
def test_no_such_process(pyperfd, namespace, command):
    process = pyperfd.inside(namespace).run(command, "--pid", 4242, status=1)
    expect_one_message(process, "4242: no such process", "`ps`")
    assert not list(namespace.directory.glob("pyperfd-*"))


REFUSALS = {
    "privilege": (["setpriv", "--bounding-set=-all", "--inh-caps=-all"], [], "permission denied", "root"),
    "btf": ([], ["--btf", "missing.btf"], "missing.btf", "pahole"),
    "directory": ([], ["-o", "missing/profile.pb.gz"], "cannot write missing/profile.pb.gz", "Create"),
    "read-only": ([], ["-o", "/proc/profile.pb.gz"], "cannot write /proc/profile.pb.gz", "path"),
    "stats": ([], ["--stats", "missing/stats.json"], "cannot write missing/stats.json", "Create"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_comes_before_the_command_runs_and_spares_the_old_file(pyperfd, launcher, tmp_path, case):
    wrapper, arguments, cause, remedy = REFUSALS[case]
    (tmp_path / "old.pb.gz").write_text("precious")
    process = launcher.run([*wrapper, pyperfd, "-o", "old.pb.gz", *arguments, "--", "touch", "ran"], status=1)
    expect_one_message(process, cause, remedy)
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == ["old.pb.gz"]
    assert (tmp_path / "old.pb.gz").read_text() == "precious"


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -KILL $$", 137)])
def test_the_exit_status_is_the_commands(pyperfd, tmp_path, script, status):
    pyperfd.run("-o", "profile.folded", "--", "sh", "-c", script, status=status)
    assert (tmp_path / "profile.folded").exists()


def test_a_command_that_cannot_start(pyperfd, tmp_path):
    process = pyperfd.run("-o", "profile.folded", "--", "./missing", status=127)
    expect_one_message(process, "cannot run ./missing", "full path")
    assert not (tmp_path / "profile.folded").exists()


def test_the_command_inherits_its_streams_and_signals_and_nothing_else(pyperfd, launcher, tmp_path):
    (tmp_path / "input").write_text("its own input\n")
    script = ["sh", "-c", "cat; ls /proc/self/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    with open(tmp_path / "input") as first, open(tmp_path / "input") as second:
        alone = launcher.run(script, stdin=first)
        profiled = pyperfd.run("-o", "/dev/null", "--stats", "stats.json", "--", *script, stdin=second)
    assert profiled.stdout == alone.stdout
    assert profiled.stdout.startswith("its own input\n")


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "the target is killed"])
def test_the_profile_so_far_is_written(pyperfd, python, launcher, ending):
    target = launcher.start_ready([python, SPIN, 1000])
    recording = pyperfd.start_recording("--pid", target.pid, "-F", FREQUENCY, "-d", "1h")
    target.release()
    target.wait_for_cpu_time(0.15)
    if ending.startswith("SIG"):
        recording.process.popen.send_signal(signal.Signals[ending])
    else:
        target.kill()
    recording.wait().expect(calls("outer", "inner"), 0.9, samples=240)
    assert (target.returncode is None) == ending.startswith("SIG")


def test_the_duration_ends_a_recording_but_not_its_target(pyperfd, python, launcher):
    target = launcher.start_ready([python, SPIN])
    profile = pyperfd.record("--pid", target.pid, "-d", "200ms")
    assert profile.stats["duration_ns"] >= 200e6
    assert target.returncode is None
    assert profile.total == 0
    assert "the profile is empty" in profile.stderr and "--mode wall" in profile.stderr


def test_after_the_duration_the_file_is_there_and_the_command_goes_on(pyperfd, launcher, tmp_path):
    process = launcher.start(
        [pyperfd, "-d", "50ms", "-o", "profile.folded", "--", "sh", "-c", "read x; exit 7"]
    )
    process.wait_for(lambda: "waiting for sh" in process.stderr, "the recording to end")
    assert (tmp_path / "profile.folded").exists()
    process.release()
    process.wait(status=7)


def test_sigterm_reaches_the_command(pyperfd, python, launcher):
    script = "import os, signal; signal.signal(15, lambda *_: os._exit(os.write(1, b'ended\\n'))); "
    script += "print('ready', flush=True); os.read(0, 1)"
    process = launcher.start_ready([pyperfd, "-o", "profile.folded", "--", python, "-c", script])
    assert process.stop(signal.SIGTERM).stdout == "ready\nended\n"


def test_descendants_that_outlive_the_command_are_mentioned(pyperfd, namespace):
    inside = pyperfd.inside(namespace)
    process = inside.run(
        "-o", "/dev/null", "--", "sh", "-c", "(setsid sleep 1000 & echo $!); exit 3", status=3
    )
    assert "when sh exited, but 1 of its descendants is still running" in process.stderr
    assert process.stderr.endswith(f"--pid {process.stdout}")

    assert "descendants" not in inside.run("-o", "/dev/null", "--", "sh", "-c", "sleep 0 & wait").stderr


def test_a_second_ctrl_c_says_that_the_command_is_left_running(pyperfd, launcher):
    script = "trap '' INT; echo $$; echo ready; read line; echo ended"
    process = launcher.start_ready([pyperfd, "-o", "/dev/null", "--", "sh", "-c", script])
    pid = process.stdout.split()[0]
    process.popen.send_signal(signal.SIGINT)
    process.wait_for(
        lambda: f"sh (PID {pid}) has had the signal" in process.stderr, "it to say that it waits"
    )

    assert process.stop().stderr.endswith(f"sh (PID {pid}) has not ended, and is left running\n")
    process.release()
    wait_until(lambda: "ended" in process.stdout, "the command to go on")
