"""A pandas job with two slow lines, each of which goes through the rows one by one."""

import pandas
import support


def clean(frame):
    frame["top"] = frame.apply(max, axis=1)
    rows = list(frame.iterrows())
    return frame.groupby("key").top.sum(), rows


frame = pandas.DataFrame({"key": [i % 10 for i in range(10000)], "value": range(10000)})
support.ready()
clean(frame)
support.done()
