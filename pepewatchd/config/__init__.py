"""The configuration: `settings` lists the keys, and `loading` reads them from the file."""
