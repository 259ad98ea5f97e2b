"""Usage: python3 -m xenio.lock DEVICE MAC IP. A failure is one line, which xl shows."""

import sys

from .. import XenioError
from . import allowed, loader


def main(device: str, mac: str, ip: str) -> int:
    try:
        loader.attach(device, allowed.pack(mac, ip))
    except XenioError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
