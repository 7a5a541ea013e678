"""One file per method: an Expression and a Design in, a Result out."""
