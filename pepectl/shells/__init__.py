"""The shell's side of pepewatchd.shells: its registration, and the code that it runs."""
