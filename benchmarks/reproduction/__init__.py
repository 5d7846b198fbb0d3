"""The parts of papers.py: what to run, how one run is scored and kept, and what is shown."""
