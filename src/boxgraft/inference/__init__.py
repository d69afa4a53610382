"""A model as a base plus branches, and how its parts detect together."""
