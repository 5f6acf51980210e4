"""The kinds of model: the data that decides ids. `codecs/` has the code that applies it.

Byte-level BPE, which the engines read too, is `tokenwell/model.py`.
"""
