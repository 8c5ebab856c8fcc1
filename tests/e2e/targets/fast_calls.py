"""fast_calls.py SECONDS: chains of calls that do nothing, whose frames take turns in the same memory."""

from support import cpu_time, done, ready, seconds_argument


def red_3():
    pass


def red_2():
    red_3()


def red_1():
    red_2()


def green_2():
    yield


def green_1():
    for _ in green_2():
        pass


def blue_3(value):
    return value


def blue_2(value):
    return blue_3(value)


def blue_1():
    list(map(blue_2, (1, 2)))


def main(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(1000):
            red_1()
            green_1()
            blue_1()


ready()
main(seconds_argument())
done()
