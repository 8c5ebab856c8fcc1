"""service.py FD: gunicorn with one worker on that listening socket, serving JSON."""

import json
import sys
from typing import Any, Callable

from progress import count_round

sys.path.append("/usr/lib/python3/dist-packages")  # Debian's gunicorn is pure Python, so any version runs it


def application(environment: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    rows = [{"id": number, "name": f"item {number}", "price": number * 1.5} for number in range(200)]
    body = json.dumps(sorted(rows, key=lambda row: str(row["name"]))).encode()
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    count_round()
    return [body]


if __name__ == "__main__":
    from gunicorn.app.wsgiapp import run

    sys.argv[1:] = ["--bind", "fd://" + sys.argv[1], "service:application"]
    run()
