"""What DKMS calls. The builder imports the same functions."""

import sys
from collections.abc import Sequence
from pathlib import Path

from . import FingerprintError
from .ledger import Ledger, outermost
from .verdict import Verdict

USAGE = "usage: python3 -m xenio_fingerprint directories LIST... | header LIST TREE"


def main(arguments: Sequence[str]) -> int:
    try:
        match arguments:
            case ["directories", *listings] if listings:
                ledgers = [Ledger(Path(each)) for each in listings]
                print(*outermost({d for each in ledgers for d in each.directories()}), sep="\n")
            case ["header", listing, tree]:
                verdict = Verdict(Ledger(Path(listing)), Path(tree))
                for warning in verdict.warnings():
                    print(f"xenio: warning: {warning}", file=sys.stderr)
                print(verdict.header(), end="")
            case _:
                print(USAGE, file=sys.stderr)
                return 2
    except (FingerprintError, OSError) as error:
        print(f"xenio: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
