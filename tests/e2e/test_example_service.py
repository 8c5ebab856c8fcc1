"""What docs/guide.md finds in examples/shop.py."""

import concurrent.futures
import os
import re
import select
import signal

import pytest
from backends import opener
from harness import ROOT, TIMEOUT, has, line_of
from harness.profiler import TARGET_NICE
from stall_list import rows_of

SHOP = ROOT / "examples/shop.py"


@pytest.fixture(scope="module")
def profiles(module_pyperfd, system_python):
    """One of the service in each mode. Ctrl-C must end it along with its customers."""
    world = module_pyperfd.launcher.start([system_python, SHOP]).favour(TARGET_NICE)
    world.wait_for(lambda: "The shop has PID" in world.stdout, "the shop to open")
    pid, url = re.search(r"PID (\d+).* at (\S+)", world.stdout).groups()
    recordings = {
        mode: module_pyperfd.start_recording("--pid", pid, "--group-by=endpoint", "--mode", mode, *more)
        for mode, more in {"cpu": ["-F", 999], "tasks": [], "stalls": []}.items()
    }
    # The shop's own customers send the first two too seldom for a short recording.
    for path, body in ("/login", b""), ("/rates", None):
        opener.open(url + path, body, TIMEOUT).close()
    with concurrent.futures.ThreadPoolExecutor(6) as customers:
        list(customers.map(lambda _: opener.open(f"{url}/orders/1", None, TIMEOUT).close(), range(12)))
    profiles = {mode: recording.stop() for mode, recording in recordings.items()}

    with open(os.pidfd_open(int(pid))) as service:
        world.stop(status=-signal.SIGINT)
        assert select.select([service], [], [], TIMEOUT)[0]
    return profiles


def of_endpoint(name):
    return lambda stack: stack.frames[0].text == f"endpoint={name}"


def test_every_request_is_answered(system_python, launcher):
    shop = launcher.run([system_python, SHOP, 0.1])
    requests = re.findall(r"^ *\d+ ms  (.*)$", shop.stdout, re.MULTILINE)
    assert requests == ["GET /orders/7", "GET /products", "GET /rates", "POST /login"]
    assert shop.stderr == ""


def test_serialization_counts_for_its_endpoint(profiles):
    profile = profiles["cpu"]
    products = profile.where(of_endpoint("GET /products"))
    products.expect(lambda stack: "list_products" not in stack.functions, 0.9)
    products.expect(has("jsonable_encoder"), 0.5)
    share = 100 * products.total / profile.total
    assert re.search(rf"time  endpoint\n(.*\n)? +{share:.1f}% +[\d.]+ m?s  GET /products\n", profile.stderr)


def test_the_slow_await_has_its_own_line_in_the_summary(profiles):
    profile = profiles["tasks"]
    hottest = re.findall(r"s  (\w+) \(shop.py:(\d+)\)", profile.stderr)[:2]
    assert dict(hottest) == {
        "show_order": str(line_of(SHOP, "await asyncio.gather(check_stock")),
        "quote_shipping": str(line_of(SHOP, 'get("/shipping")')),
    }
    profile.under("quote_shipping").expect(of_endpoint("GET /orders/{order_id}"), 0.95)
    assert re.search(r"on CPU  endpoint\n.*  GET /orders/\{order_id\}\n", profile.stderr)


def test_the_blocking_calls_are_listed_with_their_endpoints(profiles):
    stalls = {(row.function, row.details.split(", ")[-1]) for row in rows_of(profiles["stalls"].stderr)}
    assert stalls >= {("log_in", "POST /login"), ("show_rates", "GET /rates")}
