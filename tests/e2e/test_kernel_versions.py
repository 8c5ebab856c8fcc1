"""Kernels that sampling could lock up are refused, before anything is run or written."""

import pytest


@pytest.fixture
def record_on(pyperfd, helpers, tmp_path):
    def record(release, build, *options, status):
        env = {"LD_PRELOAD": str(helpers / "libuname.so"), "RELEASE": release, "BUILD": build}
        command = ["-o", tmp_path / "out.folded", "--", "touch", tmp_path / "ran"]
        run = pyperfd.run(*options, *command, env=env, status=status)
        assert (tmp_path / "ran").exists() == (tmp_path / "out.folded").exists() == (status == 0)
        return run

    return record


@pytest.mark.parametrize(
    "release, build, version",
    [
        ("5.19.0", "#1 SMP", "5.19.0"),
        ("6.1.35-custom", "#1 SMP", "6.1.35"),
        ("6.3.9", "#1 SMP", "6.3.9"),
        ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "6.1.27"),
    ],
)
def test_an_affected_kernel_is_refused_with_the_remedy(record_on, release, build, version):
    message = record_on(release, build, status=1).stderr
    assert f"Linux {version} can lock up" in message and "--ignore-kernel-bug" in message
    record_on(release, build, "--ignore-kernel-bug", status=0)


@pytest.mark.parametrize(
    "release, build",
    [
        ("5.18.19", "#1 SMP"),
        ("6.1.36", "#1 SMP"),
        ("6.3.10", "#1 SMP"),
        ("6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)"),
        ("6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)"),
    ],
)
def test_a_sound_kernel_is_accepted(record_on, release, build):
    record_on(release, build, status=0)
