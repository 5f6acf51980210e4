"""One module for each kind of vocabulary file."""
