"""`python -m viewfuse`, for where the `viewfuse` script is not on the path."""

import sys

from viewfuse.cli import main

if __name__ == "__main__":
    sys.exit(main())
