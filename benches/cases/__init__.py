"""The cases of `features.py`. Each gets a project and a number of rows, and times its steps there."""

from . import documents, operations, sizes, sources, targets
from .rows import CASES, Case

__all__ = ["CASES", "Case", "documents", "operations", "sizes", "sources", "targets"]
