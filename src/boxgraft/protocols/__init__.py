"""The papers' protocols. `boxgraft.benchmark` is their public face."""
