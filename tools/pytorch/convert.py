#!/usr/bin/env python3
"""`mixtrain-convert`, run from the sources. See --help."""

import checkout  # noqa: F401  (finds the package mixtrain)

from mixtrain.convert.cli import main

if __name__ == "__main__":
    main()
