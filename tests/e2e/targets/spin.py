"""spin.py [SECONDS]: outer calls inner, which burns that much CPU time."""

from support import cpu_time, ready, seconds_argument


def inner(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(5000):
            pass


def outer(seconds):
    inner(seconds)


if __name__ == "__main__":
    ready()
    outer(seconds_argument())
