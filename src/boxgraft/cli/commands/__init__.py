"""One module for each command. A command's signature and docstring are its flags and its help."""
