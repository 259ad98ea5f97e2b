"""Builds xenio and the lab's images from Debian's packages, redoing only what changed."""
