"""What a watch can check. Each kind is a `Trigger`, which `wiring` hands what it needs."""
