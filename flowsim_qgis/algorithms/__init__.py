"""One module for each Processing algorithm."""
