"""Work on blocks of rows."""

from viewfuse.blocks.threads import map_blocks, row_blocks

__all__ = ["map_blocks", "row_blocks"]
