"""Compares xenio with stock Xen in the lab."""
