"""One recording in every format, so that each viewer's figures can be held against the folded stacks."""

from harness import TARGETS, Profile
from harness.service import Daemon

SHAPES = TARGETS / "shapes.py"


class Recording:
    """The daemon's history is what can give the same samples more than once."""

    def __init__(self, pyperfd, python):
        target = pyperfd.launcher.start_ready([python, SHAPES, 0.15])
        daemon = Daemon(pyperfd, frequency=999, interval="1h").start("--pid", target.pid)
        target.release()
        target.wait_for_line("done")
        daemon.stop()

        self.pid = target.pid
        self.stats = daemon.stats
        for format in ("folded", "pprof", "html", "speedscope"):
            setattr(self, format, daemon.directory / f"shapes.{format}")
            daemon.run_history("-o", getattr(self, format))
        self.profile = Profile.read(self.folded)


def make_up(launcher, helpers, format, *recipe):
    """A file from tests/drivers/made_up_profile.c, and its total in nanoseconds."""
    path = launcher.directory / "-".join(map(str, [*recipe, f"profile.{format}"]))
    with open(path, "wb") as file:
        return path, int(launcher.run([helpers / "made_up_profile", format, *recipe], stdout=file).stderr)
