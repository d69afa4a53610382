"""`boxgraft serve`: a page to teach by drawing, and the HTTP API behind it. It needs the `studio` extra."""
