# cython: language_level=3


def relay(callback):
    return callback()
