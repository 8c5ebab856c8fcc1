"""`pyperfd history`, on what one daemon saw of two services that ran one after the other."""

import gzip
import json
import shutil

import pytest
from harness import TARGETS, has
from harness.service import Daemon, Host

pytestmark = pytest.mark.sanitize


@pytest.fixture(scope="module")
def daemon(module_pyperfd, system_python, tmp_path_factory):
    with Host(tmp_path_factory.mktemp("history")) as host:
        daemon = Daemon(module_pyperfd.inside(host), interval="1h")

        def run(service, function):
            return host.run(
                [system_python, TARGETS / "lineage.py", function], cgroup=f"{service}.service"
            ).pid

        host.start_idle(system_python)
        daemon.start()
        daemon.shop = [run("shop", "first"), run("shop", "first")]
        daemon.stop().start()
        daemon.blog = run("blog", "second")
        daemon.stop()

        # The names alone place an interval in time.
        night, morning = daemon.stored
        night.path.rename(night.path.with_name("20260301T021005.000Z-10000ms.v1.pb.gz"))
        morning.path.rename(morning.path.with_name("20260301T021100.000Z-10000ms.v1.pb.gz"))
        yield daemon


ALL = ["--since", "2026-01-01"]


@pytest.mark.parametrize(
    "arguments, functions",
    [
        (["--at", "2026-03-01 03:10"], {"first"}),
        (["--at", "2026-03-01T02:11Z"], {"second"}),
        (["--at", "2026-03-01 03:10:14"], {"first"}),
        (["--at", "2026-03-01 03:10:15"], set()),
        (["--at", "2026-03-01"], {"first", "second"}),
        (["--since", "2026-03-01 03:00", "--until", "03:11"], {"first"}),
        (["--until", "2026-03-01 04:10:30"], {"second"}),
    ],
)
def test_a_time_selects_intervals(daemon, arguments, functions):
    profile = daemon.history(*arguments, env={"TZ": "CET-1"})
    assert {function for function in ("first", "second") if profile.count(has(function))} == functions


def test_services_pids_and_labels_select_processes(daemon):
    assert daemon.history(*ALL, "--service", "sh*").pids == set(daemon.shop)
    assert daemon.history(*ALL, "--pid", f"{daemon.shop[1]},{daemon.blog}").pids == {
        daemon.shop[1],
        daemon.blog,
    }
    assert daemon.history(*ALL, "--label", "systemd_unit=blog.service").pids == {daemon.blog}


def test_combining_and_listing_keep_the_totals(daemon):
    shop, combined = daemon.history(*ALL, "--service", "shop"), daemon.history(*ALL, "--combine")
    assert {(stack.pid, stack.process) for stack in combined} == {(0, "shop"), (0, "blog")}
    assert combined.count(lambda stack: stack.process == "shop") == shop.total

    services = daemon.services(*ALL)
    assert list(services) == ["shop", "blog"]
    assert services["shop"] == pytest.approx(shop.total / 499, abs=0.01)


def test_frames_python_leaves_out_native_frames_and_keeps_the_time(daemon):
    def python_frames(stack):
        return stack.pid, *stack.of_kind("python")

    merged, python = daemon.history(*ALL), daemon.history(*ALL, "--frames", "python")
    assert merged.count(lambda stack: stack.of_kind("native"))
    assert not python.count(lambda stack: stack.of_kind("native", "kernel"))
    assert python.counts_by(python_frames) == merged.counts_by(python_frames)


def test_group_by_puts_a_label_at_the_root(daemon):
    grouped = daemon.history(*ALL, "--group-by", "systemd_unit", "--combine", "--frames", "python")
    assert grouped.counts_by(lambda stack: stack.frames[0].text) == {
        f"systemd_unit={name}.service": daemon.history(*ALL, "--service", name).total
        for name in ("shop", "blog")
    }


def test_every_format_is_written(daemon, tmp_path):
    for name in "shop.pb.gz", "shop.html", "shop.speedscope.json":
        daemon.run_history(*ALL, "--service", "shop", "-o", tmp_path / name)
    for text in (
        gzip.decompress((tmp_path / "shop.pb.gz").read_bytes()).decode("latin-1"),
        (tmp_path / "shop.html").read_text(),
        str(json.loads((tmp_path / "shop.speedscope.json").read_text())),
    ):
        assert "lineage.py" in text


def test_an_empty_answer_says_what_there_is(daemon, tmp_path):
    done = daemon.run_history("--at", "2025-01-01", "-o", tmp_path / "none.html", status=1, env={"TZ": "UTC"})
    assert "It reaches from 2026-03-01 02:10:05 UTC to 2026-03-01 02:11:10 UTC" in done.stderr
    assert (
        "--list"
        in daemon.run_history(*ALL, "--service", "nobody", "-o", tmp_path / "none.html", status=1).stderr
    )
    assert not (tmp_path / "none.html").exists()
    assert "'3' is not a time" in daemon.run_history("--at", "3", status=2).stderr


@pytest.mark.parametrize(
    "change, complaint",
    [
        (lambda data: data[:100], "its file is damaged"),
        (
            lambda data: gzip.compress(
                gzip.decompress(data).replace(b"pyperfd format 1", b"pyperfd format 2")
            ),
            "a later pyperfd",
        ),
    ],
    ids=["damaged", "later"],
)
def test_an_unreadable_file_costs_only_its_interval(daemon, tmp_path, change, complaint):
    state = shutil.copytree(daemon.state, tmp_path / "state")
    path = state / "profiles" / daemon.stored[0].path.name
    path.write_bytes(change(path.read_bytes()))
    done = daemon.pyperfd.run("history", "--state-dir", state, *ALL, "--list")
    assert complaint in done.stderr and done.stdout.split()[-1] == "blog"
