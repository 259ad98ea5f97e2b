"""Carries commands between the lab's machines, without touching the network under test.

    outside -- socket -- build machine -- virtio-serial -- dom0 -- xenstore -- guests

Every machine runs a Switch. Most of them run it under emulation, so imports stay few.
"""
