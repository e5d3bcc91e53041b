"""What a watch can check. Each kind is one module with one `Trigger`, listed in `registry`."""
