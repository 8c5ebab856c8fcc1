"""hidden_state.py SECONDS: works while nothing ties its thread to its PyThreadState."""

import ctypes
import threading

from support import burn, done, ready, seconds_argument

ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
state = (ctypes.c_size_t * 32).from_address(ctypes.pythonapi.PyThreadState_Get())
ident = threading.get_ident()
place = list(state).index(ident)

state[place] = 1
ready()
burn(seconds_argument())
done()
state[place] = ident
