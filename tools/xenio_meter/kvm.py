"""Who owns a page of code, on a Linux host whose KVM guests live in huge pages."""

from collections.abc import Iterable, Mapping

from .xen import Owner

HUGE_PAGE_SHIFT = 21


class RunningKvm:
    """The host is number 0, as dom0 is."""

    def __init__(self, guests: Mapping[int, Iterable[int]]):
        """By each guest's number, the physical addresses of its pages."""
        self._guests = {
            page >> HUGE_PAGE_SHIFT: number for number, pages in guests.items() for page in pages
        }

    def owner(self, virtual: int, physical: int) -> Owner:
        return self._guests.get(physical >> HUGE_PAGE_SHIFT, 0)
