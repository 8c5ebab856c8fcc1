"""A volume can be unmounted soon after its job has exited, and the job's frames keep their names."""

import pytest
from elf_files import build, split_debug_file
from harness import FREQUENCY, calls, wait_until
from libraries import in_library, start_work

# Seconds. It takes about one, and nothing else in these recordings would ever let a file go.
PATIENCE = 30


class Volume:
    """Only the processes of `namespace` see it. Its library has names only in a debug file beside it."""

    def __init__(self, namespace, directory):
        self.namespace, self.contents, self.path = namespace, directory / "contents", directory / "volume"
        self.contents.mkdir()
        self.path.mkdir()
        split_debug_file(
            build(self.contents / "job.so", "inlined.c", "-g"), self.contents / "job.debug", link=True
        )
        self.library = self.path / "job.so"

    def mount(self):
        self.namespace.run(["mount", "--bind", self.contents, self.path])

    def unmount(self):
        wait_until(
            lambda: self.namespace.run(["umount", self.path], status=None).returncode == 0, "umount", PATIENCE
        )


@pytest.fixture
def volume(namespace, tmp_path):
    return Volume(namespace, tmp_path)


@pytest.mark.sanitize
def test_each_job_frees_its_volume_and_keeps_its_names(pyperfd, namespace, system_python, volume):
    """The second finds the library known but closed."""
    namespace.start_idle(system_python)
    recording = pyperfd.inside(namespace).start_recording("--all", "-F", FREQUENCY)
    jobs = []
    for _ in range(2):
        volume.mount()
        jobs.append(start_work(namespace, system_python, volume.library))
        jobs[-1].popen.stdin.close()
        jobs[-1].wait()
        volume.unmount()

    profile = in_library(recording.stop(), "job.so")
    for job in jobs:
        profile.where(lambda stack: stack.pid == job.pid).expect(
            calls("call_work", "work", "hidden", "middle", "innermost"), 0.9, samples=100
        )


def test_a_root_directory_is_let_go_too(pyperfd, namespace, system_python, volume):
    volume.mount()
    recording = pyperfd.inside(namespace).start_recording("--all", "-F", FREQUENCY)
    job = start_work(namespace, system_python, "/job.so", root=volume.path)
    job.popen.stdin.close()
    job.wait()
    volume.unmount()
    in_library(recording.stop(), "job.so").expect(calls("call_work", "work", "hidden"), 0.9, samples=100)
