"""A model as a base plus domains, and how its parts detect together."""
