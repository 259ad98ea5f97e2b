"""The entry point: every failure ends as one line and a status."""

import os
import sys

from . import XenioError
from .host import Host
from .status import Status


def run(arguments: list[str], host: Host) -> int:
    status = 0
    try:
        if arguments == ["status", "--json"]:  # polled, and the parser costs more than the work
            print(Status(host).to_json())
        else:
            from . import cli

            status = cli.run(arguments, host)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (XenioError, OSError) as error:
        print(f"xenio: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def main() -> int:
    return run(sys.argv[1:], Host())


if __name__ == "__main__":
    sys.exit(main())
