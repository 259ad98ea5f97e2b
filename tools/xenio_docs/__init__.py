"""Makes docs/reference and the man pages from what the commands' `--help` holds.

A page is a list of blocks (blocks.py). commands.py reads them off a parser, and reference.py and
man.py arrange them. To change a page, edit the parser or the help_tables.py of its command.
"""
