"""What a recording keeps of time, as chrometrace and speedscope files show it; and the still flame graph."""

import itertools
import json
from xml.etree import ElementTree

import pytest
from harness import TARGETS, Profile, has
from harness.profiler import TARGET_NICE
from viewers.recording import make_up

SECONDS = 0.15
PHASES = ["first", "nap", "second", "first"]
pytestmark = pytest.mark.sanitize


@pytest.fixture(scope="module")
def saved(module_pyperfd, system_python):
    """A function that converts one wall-clock recording, made without --threads."""
    launcher = module_pyperfd.launcher
    target = launcher.start_ready([system_python, TARGETS / "phases.py", SECONDS]).favour(TARGET_NICE)
    process = module_pyperfd.start("--pid", target.pid, "--mode", "wall", "-F", 999, "-o", "phases.pb.gz")
    target.release()
    target.wait_for_line("done")
    process.stop()
    target.release()

    def convert(name, *arguments):
        module_pyperfd.run("report", "phases.pb.gz", "-o", name, *arguments)
        return launcher.directory / name

    convert.pid, convert.phases = target.pid, target.wait().facts["phases"]
    return convert


def calls(events, tid):
    """(function, start, end) in seconds, in the order of their ends."""
    stack = []
    for event in events:
        if event["tid"] == tid and event["ph"] == "B":
            stack.append(event)
        elif event["tid"] == tid and event["ph"] == "E":
            begun = stack.pop()
            assert begun["name"] == event["name"]
            yield begun["name"].split(" (")[0], begun["ts"] / 1e6, event["ts"] / 1e6
    assert not stack


def in_turn(names):
    return [name for name, _ in itertools.groupby(name for name in names if name in PHASES)]


def test_a_trace_has_each_phase_at_its_time_and_each_thread_by_name(saved):
    events = json.loads(saved("trace.json", "-f", "chrometrace").read_text())["traceEvents"]
    threads = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    assert {"MainThread", "watcher", "pool_0", "worker"} <= set(threads)
    assert {event["pid"] for event in events} == {saved.pid} == {threads["MainThread"]}

    phases = [call for call in calls(events, saved.pid) if call[0] in PHASES]
    runs = [list(run) for _, run in itertools.groupby(phases, key=lambda call: call[0])]
    assert [run[0][0] for run in runs] == PHASES
    for run, (_, began, ended) in zip(runs, saved.phases):
        assert run[0][1] - runs[0][0][1] == pytest.approx(began - saved.phases[0][1], abs=SECONDS / 4)
        assert run[-1][2] - run[0][1] == pytest.approx(ended - began, abs=SECONDS / 4)

    starts = [start for name, start, _ in calls(events, threads["worker"]) if name == "beside"]
    assert starts[0] == pytest.approx(runs[-1][-1][2], abs=SECONDS / 4)


def test_speedscope_has_the_phases_in_turn(saved):
    file = json.loads(saved("phases.speedscope.json").read_text())
    names = [frame["name"].split(" (")[0] for frame in file["shared"]["frames"]]
    (profile,) = file["profiles"]
    assert in_turn(names[frame] for stack in profile["samples"] for frame in stack) == PHASES


def test_a_recording_writes_a_trace_itself(pyperfd, python, tmp_path):
    pyperfd.run("-F", 999, "-o", "cpu.chrometrace.json", "--", python, TARGETS / "phases.py", 0.05)
    events = json.loads((tmp_path / "cpu.chrometrace.json").read_text())["traceEvents"]
    names = in_turn(name for name, _, _ in calls(events, events[0]["pid"]))
    assert [name for name in names if name != "nap"] == ["first", "second", "first"]


def boxes_of(path):
    """(title, x, y, width)"""
    space = "{http://www.w3.org/2000/svg}"
    boxes = ElementTree.parse(path).getroot().findall(space + "svg")
    return [
        (box.find(space + "title").text, *(float(box.get(key)) for key in ("x", "y", "width")))
        for box in boxes
    ]


@pytest.mark.parametrize("name, arguments", [("still.svg", []), ("still.xml", ["-f", "flamegraph"])])
def test_the_still_flame_graph_has_the_widths_of_the_folded_stacks(saved, name, arguments):
    profile, boxes = Profile.read(saved("phases.folded")), boxes_of(saved(name, *arguments))
    whole = boxes[0][3]
    for function in "first", "nap", "wait_to_stop":
        width = sum(box[3] for box in boxes if box[0].startswith(f"{function} ("))
        assert width / whole == pytest.approx(profile.share(has(function)), abs=0.005)

    for _, x, y, width in boxes[1:]:
        above = [box for box in boxes if box[2] == y - 18 and box[1] - 0.02 <= x]
        assert any(x + width <= box[1] + box[3] + 0.02 for box in above)


@pytest.mark.untimed
@pytest.mark.parametrize("recipe", [("random", 5), ("large", 0), ("large", 100000)], ids=str)
def test_any_profile_makes_a_picture_that_is_well_formed(launcher, helpers, recipe):
    path, total = make_up(launcher, helpers, "svg", *recipe)
    titles = [box[0] for box in boxes_of(path)]
    assert bool(titles) == bool(total)
    assert any("</script>" in title for title in titles) == (recipe[0] == "random")
    assert "<script" not in path.read_text()
