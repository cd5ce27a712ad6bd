"""The training loop, its configuration and losses, and the result cache."""
