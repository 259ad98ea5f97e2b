"""Locks a guest's port to its addresses, for the hotplug script vif-locked."""
