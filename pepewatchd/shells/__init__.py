"""Interactive shells as readers of the terminal channel.

A shell registers by having a directory named for its process, which `pepectl shell-init` makes.
The daemon keeps the shell's messages there (`spool`), and shows each at once (`screen`). At its
next prompt the shell prints those that were not shown, and confirms them all by emptying their
files. None of that needs a running daemon, a resident process or free disk space.
"""
