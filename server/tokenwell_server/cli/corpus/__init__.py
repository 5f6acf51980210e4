"""Reads a corpus for `count`, `prepare` and `train`, in one process or many.

`files.py` finds the files, and `reader.py` turns each into chunks. To share the work, `parts.py`
cuts the files into tasks, `processes.py` or `cluster.py` runs them, and `outcomes.py` takes the
results in the corpus's order. So no result depends on where the cuts fell, or on who did the work.
"""
