"""The Pepewatch command line, and the Python client in `pepectl.client`."""
