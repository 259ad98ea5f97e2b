"""The papers' I/O architectures, replayed on captures. See docs/cache-study.md."""
