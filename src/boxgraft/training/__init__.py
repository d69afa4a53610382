"""The training loop, and what the heads are trained on."""
