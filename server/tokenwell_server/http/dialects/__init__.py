"""Other servers' routes, translated to the servicer's requests and back.

Each keeps its maker's defaults, so here alone special-token text becomes its id unasked.
"""
