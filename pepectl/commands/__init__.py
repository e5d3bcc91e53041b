"""One module per command or small family of them. `pepectl.main` loads only the one that runs."""
