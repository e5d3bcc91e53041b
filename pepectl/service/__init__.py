"""Put the units, man pages and completions in place, and talk to systemd."""
