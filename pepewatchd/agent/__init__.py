"""What the daemon does with a model: chat, the watch tool, approvals, composed messages."""
