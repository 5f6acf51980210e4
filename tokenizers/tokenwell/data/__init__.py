"""Training data: a corpus's ids in shards on disk, and windows over them.

NumPy is imported on first use, since it would double the time of `import tokenwell`.
"""

from tokenwell.data.shards import Shards
from tokenwell.data.windows import Windows, windows

__all__ = ["Shards", "Windows", "windows"]
