"""Importing this lets a script import the package `mixtrain` from these sources, with nothing installed."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
