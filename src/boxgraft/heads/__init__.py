"""What reads a backbone: the proposer, RoI features and classifiers."""
