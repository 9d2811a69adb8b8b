"""The serial tool: `python tools/serial_tool.py NET --port URL` is `hopfixed verify NET --port URL`."""

import sys

from hopfixed.cli.app import main

if __name__ == "__main__":
    sys.argv.insert(1, "verify")
    main()
