"""Ways to make a model: training a base, and teaching it more."""
