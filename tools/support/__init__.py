"""What the Python scripts in tools/ share. It needs only the standard library."""

from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
