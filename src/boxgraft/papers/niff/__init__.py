"""NIFF (Guirguis et al., CVPR 2023): forging base features, and fine-tuning with them."""
