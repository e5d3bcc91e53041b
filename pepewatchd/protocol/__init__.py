"""What both ends of the socket agree on. Every `pepectl` call loads this, so it stays light."""
