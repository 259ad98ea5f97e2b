"""The cache hierarchy as docs/dca.md describes it, written for clarity: one world, no shortcuts."""

from collections import Counter, OrderedDict, defaultdict

PAGE_LINES = 64
STREAMS = 16


class Cache:
    def __init__(self, group, sets, ways):
        self.group, self.ways = group, ways
        self._count = sets
        self._sets = defaultdict(OrderedDict)

    def lines(self, line):
        """The line's set: whether each line is dirty, the oldest first."""
        return self._sets[line % self._count]

    def __contains__(self, line):
        return line in self.lines(line)

    def put(self, line, dirty):
        """Returns a dirty line that it evicted."""
        lines = self.lines(line)
        lines[line] = lines.pop(line, False) or dirty
        if len(lines) > self.ways:
            victim, was_dirty = lines.popitem(last=False)
            return victim if was_dirty else None
        return None


class Reference:
    def __init__(self, cores, per_llc, l1, l2, llc, degree):
        llcs = [Cache(group, *llc) for group in range(cores // per_llc)]
        self.paths = [
            [*(Cache(core // per_llc, *each) for each in (l1, l2) if each), llcs[core // per_llc]]
            for core in range(cores)
        ]
        self.caches = {cache for path in self.paths for cache in path}
        self.names = ["l2", "llc"] if l2 else ["llc"]
        self.degree = degree
        self.streams = [OrderedDict() for _ in range(cores)]

    def access(self, core, line, store):
        self.events = Counter()
        path = self.paths[core]
        missed = line not in path[0]
        if missed:
            source = self._fetch(path, line, store)
            self.events[source] += 1
        if store:
            for cache in self.caches - set(path):
                cache.lines(line).pop(line, None)
        self._put(path, line, store)
        for ahead in self._predict(core, line) if missed else ():
            if ahead not in path[0] and self._fetch(path, ahead, False) in ("remote", "memory"):
                self.events["prefetched"] += 1
        return dict(self.events)

    def dma(self, line, core):
        self.events = Counter()
        for cache in self.caches:
            cache.lines(line).pop(line, None)
        if core is not None:
            self._put(self.paths[core][1:], line, True)
        return dict(self.events)

    def _put(self, path, line, dirty):
        if not path:
            self.events["written_back"] += 1
        elif (victim := path[0].put(line, dirty)) is not None:
            self._put(path[1:], victim, True)

    def _fetch(self, path, line, store):
        others = [cache for cache in self.caches - set(path) if line in cache]
        near = [cache for cache in others if cache.group == path[0].group]
        ours = [name for name, cache in zip(self.names, path[1:], strict=True) if line in cache]
        source = ours[0] if ours else "llc" if near else "remote" if others else "memory"

        dirty = [cache for cache in others if cache.lines(line)[line] and not store]
        for cache in dirty:
            cache.lines(line)[line] = False
        if set(dirty) - set(near):
            self.events["written_back"] += 1
        if source != "l2":
            self._put(path[-1:], line, bool(set(dirty) & set(near)))
        if len(path) == 3:
            self._put(path[1:], line, False)
        return source

    def _predict(self, core, line):
        streams, page = self.streams[core], line // PAGE_LINES
        last, old_step, asked = streams.pop(page, (line, 0, []))
        step = line - last
        window = [line + step * n for n in range(1, self.degree + 1)] if abs(step) == 1 else []
        streams[page] = line, step, window
        if len(streams) > STREAMS:
            streams.popitem(last=False)
        new = [each for each in window if step != old_step or each not in asked]
        return [each for each in new if each // PAGE_LINES == page]
