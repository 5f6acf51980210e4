"""Which models exist, what they are called, and where their files are."""

from tokenwell.catalog.catalog import Catalog, Entry

__all__ = ["Catalog", "Entry"]
