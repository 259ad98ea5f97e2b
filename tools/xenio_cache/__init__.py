"""Cache research: a model of a whole hierarchy, and of direct cache access (DCA) in it."""
