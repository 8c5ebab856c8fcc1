"""
scribble.py SECONDS: spins that long with each kind of damage to its own interpreter state, beside a child
that has none. Fields are found by the values that they hold, so no layout is needed.
"""

import ctypes
import gc
import os
import random
import struct
import sys
import threading

from support import burn, done, load_helper, ready, report, seconds_argument

stacks = load_helper("stacks", hold_gil=True)
microseconds = int(seconds_argument() * 1e6)
WORD = struct.calcsize("P")
HEADER = object.__basicsize__
UNMAPPED = 0x1000
ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
noise = random.Random(1)


def word(address):
    return ctypes.c_size_t.from_address(address)


def field_holding(value, address):
    fields = range(address, address + 32 * WORD, WORD)
    return next(field for field in fields if word(field).value & ~3 == value)  # the low bits may be a tag


def interpreter_frame(frame):
    """From 3.11 a frame object only points to the interpreter's frame, in the field after f_back."""
    return word(id(frame) + HEADER + WORD).value if sys.version_info >= (3, 11) else id(frame)


def spin(address, damage, duration=microseconds):
    if isinstance(damage, int):
        damage = struct.pack("n", damage)
    stacks.spin_damaged(ctypes.c_void_p(address), ctypes.create_string_buffer(damage), len(damage), duration)


def link_to_caller(frame):
    return field_holding(interpreter_frame(frame.f_back), interpreter_frame(frame))


def cyclic_frames(frame):
    spin(link_to_caller(frame), interpreter_frame(frame))


def wild_caller(frame):
    spin(link_to_caller(frame), UNMAPPED)


def wild_code(frame):
    spin(field_holding(id(frame.f_code), interpreter_frame(frame)), UNMAPPED)


def wild_name(frame):
    name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
    fields = range(id(frame.f_code), id(frame.f_code) + 24 * WORD, WORD)
    spin([field for field in fields if word(field).value == id(name)][-1], UNMAPPED)


def huge_name(frame):
    spin(id(frame.f_code.co_name) + HEADER, sys.maxsize)


def negative_file_name(frame):
    spin(id(frame.f_code.co_filename) + HEADER, -1)


def huge_line_table(frame):
    table = frame.f_code.co_linetable if sys.version_info >= (3, 10) else frame.f_code.co_lnotab
    spin(id(table) + HEADER, sys.maxsize)


def random_damage(frame):
    """Shuffled pointers get further than random ones, since they can be followed."""
    state = ctypes.pythonapi.PyThreadState_Get()
    victims = [state, interpreter_frame(frame), id(frame.f_code), id(frame.f_code.co_name)]
    pool = [word(victim + WORD * index).value for victim in victims for index in range(8)]
    pool += victims + [0, 1, UNMAPPED, sys.maxsize, 2 * sys.maxsize + 1]
    for _ in range(100):
        victim = noise.choice(victims)
        fields = [word(victim + WORD * index).value for index in range(16)]
        for index in noise.sample(range(16), 4):
            fields[index] = noise.choice(pool)
        size = 7 if victim == victims[-1] else 16
        spin(victim, struct.pack("{}N".format(size), *fields[:size]), microseconds // 25)


def through_new_code(damage):
    """The damaged code is new, so nothing is known of it from when it was sound."""
    name = "victim_of_" + damage.__name__
    namespace = {"sys": sys, "damage": damage}
    source = "def {}():\n    damage(sys._getframe())".format(name)
    exec(compile(source, name + ".py", "exec"), namespace)
    namespace[name]()


def cyclic_threads():
    """Hides a new thread behind a newer one whose successor is itself."""
    hidden, finished, restored = threading.Event(), threading.Event(), threading.Event()

    def run():
        hidden.wait()
        stacks.step_outer(microseconds)
        finished.set()
        restored.wait()

    def hide():
        state = ctypes.pythonapi.PyThreadState_Get()
        successor = word(state + WORD)
        original, successor.value = successor.value, state
        hidden.set()
        finished.wait()
        successor.value = original
        restored.set()

    threads = [threading.Thread(target=run), threading.Thread(target=hide)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def bystander():
    report(bystander=[os.getpid(), burn(microseconds * 4 / 1e6)])


gc.disable()
report()  # imports what it needs
ready()
child = os.fork()
if child == 0:
    bystander()
    os._exit(0)
for damage in (cyclic_frames, wild_caller, wild_code, wild_name, huge_name, negative_file_name):
    through_new_code(damage)
through_new_code(huge_line_table)
through_new_code(random_damage)
cyclic_threads()
os.waitpid(child, 0)
done()
