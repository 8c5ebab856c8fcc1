"""A real terminal: a tmux server of the test's own, with one window."""

import shlex
import subprocess
import tempfile
from pathlib import Path

from harness import TIMEOUT, wait_until


class Terminal:
    """Runs a command under a shell, which notes the terminal's settings before and after it."""

    def __init__(self, launcher, command, columns=120, rows=40):
        self.directory = Path(tempfile.mkdtemp(prefix="terminal-", dir=launcher.directory))
        self.server = launcher.start(
            ["tmux", "-u", "-S", "socket", "-f", "/dev/null", "-D"],
            cwd=self.directory,
            env={"LC_ALL": "C.UTF-8"},
        )
        self.server.wait_for(lambda: self.tmux("display-message", "-p", "up", check=False), "tmux")
        script = (
            "trap : INT; echo before pyperfd; stty -g >before; "
            f"{shlex.join(map(str, command))}; "
            "status=$?; stty -g >after; echo exit status $status; exec cat"
        )
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", self.directory, "sh", "-c", script)

    def tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-N", "-S", "socket", *map(str, arguments)]
        options = {"cwd": self.directory, "encoding": "utf-8", "timeout": TIMEOUT}
        return subprocess.run(command, check=check, capture_output=True, **options).stdout

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def state(self, name):
        """One of tmux's variables, such as cursor_flag."""
        return self.tmux("display-message", "-p", "#{%s}" % name).strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        """tmux tells the program a little later, and only of the last of several sizes."""
        self.tmux("resize-window", "-x", columns, "-y", rows)
        command = ["stty", "--file", self.state("pane_tty"), "size"]
        wait_until(
            lambda: subprocess.check_output(command, text=True) == f"{rows} {columns}\n", "the new size"
        )

    def wait_for(self, condition, what):
        """Returns the first screen that meets the condition."""
        screen = ""

        def check():
            nonlocal screen
            screen = self.screen
            assert condition(screen) or "exit status" not in screen, f"it ended before {what}"
            return condition(screen)

        try:
            wait_until(check, what)
        finally:
            print(screen.rstrip())  # shown if the test fails
        return screen

    def wait_for_text(self, text):
        return self.wait_for(lambda screen: text in screen, repr(text))

    def wait_for_clean_exit(self, status=0):
        """The last screen, once the command has ended and left the terminal as it found it."""
        screen = self.wait_for_text("exit status")
        assert f"exit status {status}\n" in screen
        assert screen.startswith("before pyperfd\n")
        assert (self.directory / "after").read_text() == (self.directory / "before").read_text()
        flags = [self.state(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
        assert flags == ["0", "1", "0"]
        return screen
