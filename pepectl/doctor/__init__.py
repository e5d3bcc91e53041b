"""The checks of `pepectl doctor`. Each fault comes with the command that mends it."""
