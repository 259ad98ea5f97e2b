"""A network frontend that puts whatever a test likes on its rings.

*.c, remote.py   a program in a guest, which lends the test its grants, events and xenstore
netif.py         the rings' entries, and packets made of them
driver.py        the frontend itself
vif.py           dom0's end, which sends every frame back
stock.py         what Debian's netback makes of a transmit ring
cases.py         fixed and random transmit rings
"""
