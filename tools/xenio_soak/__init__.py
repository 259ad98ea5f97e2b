"""`make soak`. docs/testing.md says what it does and checks.

plan.py      the timetable of actions, from a seed
actions/     what each action does
scene.py     the guests and streams that they act on
streams.py   verified traffic, with stream.c at each end
vcpus.py     finding a stranded vCPU
holdings.py  finding a leak
run.py       one soak, from boot to verdict
report.py    what it leaves in build/soak
"""


class SoakError(Exception):
    """The soak has found a fault. The message says which."""
