"""`pyperfd daemon`: intervals, the history and its caps, reloading, and the service manager's protocol."""

import os
import signal
import time

import pytest
from harness import SPIN, calls, has
from harness.service import Daemon

FOREVER = 1000


@pytest.fixture
def new_daemon(pyperfd, host, system_python):
    host.start_idle(system_python)
    return lambda **settings: Daemon(pyperfd.inside(host), **settings)


@pytest.fixture
def spin(host, system_python):
    """Starts a busy service of that name."""
    return lambda name, seconds: host.start_working([system_python, SPIN, seconds], cgroup=f"{name}.service")


@pytest.mark.sanitize
def test_intervals_are_back_to_back_and_hold_every_sample(new_daemon, spin):
    began = time.time() * 1000
    daemon = new_daemon().start()
    pids = set()

    def three_are_stored():
        """A slow disk may stretch an interval over a target's whole life."""
        pids.add(spin("shop", 0.75).wait().pid)
        return len(daemon.stored) >= 3

    daemon.process.wait_for(three_are_stored, "three intervals")
    stored = daemon.stop().stored

    assert began < stored[0].start and stored[-1].start < time.time() * 1000
    assert all(earlier.end == later.start for earlier, later in zip(stored, stored[1:]))
    profile = daemon.history()
    assert profile.pids == pids
    assert profile.total == daemon.stats["samples_taken"]
    assert profile.count(calls("outer", "inner")) == pytest.approx(len(pids) * 0.75 * 499, rel=0.1)


def test_stopping_stores_the_unfinished_interval_privately(new_daemon, spin):
    umask = os.umask(0)
    try:
        daemon = new_daemon(interval="1h").start()
    finally:
        os.umask(umask)
    spin("shop", 0.2).wait()
    assert not daemon.stored

    assert daemon.stop().history().count(has("inner")) > 50
    assert "STOPPING=1" in daemon.notifications
    assert [path for path in [daemon.state, *daemon.state.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_the_watchdog_is_fed_while_idle(new_daemon):
    daemon = new_daemon(interval="1h").start(env={"WATCHDOG_USEC": "100000"})
    daemon.process.wait_for(lambda: daemon.notifications.count("WATCHDOG=1") >= 3, "the watchdog")
    assert not daemon.stop().stored


def test_the_size_cap_deletes_the_oldest(new_daemon, spin):
    daemon = new_daemon(history_size="16K", interval="100ms").start()
    spin("shop", FOREVER)
    (first, *_) = daemon.process.wait_for(lambda: daemon.stored, "an interval")
    daemon.process.wait_for(lambda: first not in daemon.stored, "the first interval to go")

    stored = daemon.stop().stored
    assert len(stored) >= 2 and sum(-(-each.path.stat().st_size // 4096) for each in stored) <= 4


def test_the_age_cap_deletes_only_its_own_old_files(new_daemon):
    daemon = new_daemon(history_age="1h")
    profiles = daemon.state / "profiles"
    profiles.mkdir(parents=True)
    old, recent = (
        time.strftime("%Y%m%dT%H%M%S.000Z-10000ms.v1.pb.gz", time.gmtime(time.time() - age))
        for age in (4000, 3000)
    )
    for name in old, recent, "keep.pb.gz", ".pyperfd-0123":
        (profiles / name).write_text("x")

    daemon.start().stop()
    assert sorted(os.listdir(profiles)) == [recent, "keep.pb.gz"]


def test_a_full_or_removed_directory_is_survived(new_daemon, host, spin):
    daemon = new_daemon()
    daemon.state.mkdir()
    host.run(["mount", "-t", "tmpfs", "-o", "size=64k", "none", daemon.state])
    host.run(["sh", "-c", f"cat /dev/zero >{daemon.state}/filler"], status=1)
    daemon.start()
    spin("shop", FOREVER)
    daemon.process.wait_for(lambda: "No space left" in daemon.process.stderr, "the warning")

    host.run(["rm", "-r", daemon.state / "profiles", daemon.state / "filler"])
    daemon.process.wait_for(lambda: "the history lacks" in daemon.process.stderr, "the recovery")
    assert daemon.stop().history().count(has("inner")) > 0
    assert daemon.process.stderr.count("No space left") == 1


def test_the_state_directory_is_made_with_its_parents(new_daemon, tmp_path):
    new_daemon(state_dir=f"{tmp_path}/made/on/demand/").start().stop()
    assert (tmp_path / "made/on/demand").stat().st_mode & 0o777 == 0o700

    daemon = new_daemon(state_dir="/dev/null/state")
    done = daemon.pyperfd.run("daemon", "--config", daemon.config, status=1)
    assert "cannot use the state directory /dev/null/state: Not a directory" in done.stderr


def test_one_daemon_to_a_directory(new_daemon):
    daemon = new_daemon().start()
    second = daemon.pyperfd.run("daemon", "--config", daemon.config, status=1)
    assert "another daemon is using" in second.stderr
    daemon.process.stop(signal.SIGKILL, status=-signal.SIGKILL)
    daemon.start().stop()


def test_a_command_is_a_target(new_daemon, system_python):
    daemon = new_daemon()
    script = f"{system_python} {SPIN} 0.2; exit 7"
    daemon.pyperfd.run("daemon", "--config", daemon.config, "--", "sh", "-c", script, status=7)
    assert daemon.history().count(has("inner")) > 50


@pytest.mark.sanitize
def test_reload_applies_rules_to_running_processes(new_daemon, spin):
    def only(name, **effects):
        return [{"match": {"service_name": name}, "action": "select", **effects}]

    daemon = new_daemon(rules=only("shop")).start()
    spin("blog", FOREVER), spin("shop", FOREVER)
    daemon.wait_for_more_intervals(1)
    assert set(daemon.services()) == {"shop"}

    daemon.configure(rules=only("blog", rename="news"))
    daemon.reload()
    daemon.wait_for_more_intervals(2)
    assert "RELOADING=1" in daemon.stop().notifications
    assert set(daemon.services("--since", f"@{daemon.stored[-2].start / 1000}")) == {"news"}


@pytest.mark.sanitize
def test_reload_can_change_how_samples_are_taken(new_daemon, spin):
    daemon = new_daemon(interval="1h").start()
    spin("before", 0.4).wait()
    daemon.configure(frequency=999, interval="200ms")
    daemon.reload()
    spin("after", 0.4).wait()
    daemon.process.wait_for(lambda: len(daemon.stored) > 1, "a shorter interval")

    first, second, *_ = daemon.stop().stored
    before = daemon.history("--until", f"@{first.end / 1000}")
    after = daemon.history("--since", f"@{second.start / 1000}")
    assert before.count(has("inner")) == pytest.approx(0.4 * 499, rel=0.15)
    assert after.count(has("inner")) == pytest.approx(0.4 * 999, rel=0.15)
    assert before.total + after.total == daemon.stats["samples_taken"]


@pytest.mark.sanitize
def test_a_wrong_reload_keeps_the_old_configuration(new_daemon, spin):
    daemon = new_daemon(rules=[{"rename": "kept"}]).start()
    for key, value, complaint in [
        ("intervall", "1s", "intervall: unknown key"),
        ("pyroscope", "nonsense", "pyroscope: "),
        ("state_dir", str(daemon.directory), "state-dir: --state-dir cannot change"),
        ("cgroup", str(daemon.directory / "missing"), "missing"),
    ]:
        daemon.configure(rules=[{"rename": "refused"}], **{key: value})
        daemon.reload()
        assert complaint in daemon.process.stderr
    daemon.config.unlink()
    daemon.reload()

    spin("shop", 0.1).wait()
    assert set(daemon.stop().services()) == {"kept"}
    assert daemon.process.stderr.count("the old configuration stays in force") == 5


def test_the_command_line_wins(new_daemon, host, spin):
    daemon = new_daemon(interval="1h", pid=[1], host_name="from-file")
    daemon.start("--interval", "100ms", "--cgroup", host.cgroup("shop.service"), "--host-name", "from-flag")
    daemon.reload()
    shop, _ = spin("shop", 0.2).wait(), spin("blog", 0.2).wait()
    daemon.process.wait_for(lambda: daemon.stored, "an interval")
    assert daemon.stop().pids() == daemon.pids(host="from-flag") == {shop.pid}
