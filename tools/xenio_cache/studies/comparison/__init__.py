"""The papers' I/O architectures, replayed on captures. See docs/dca.md."""
