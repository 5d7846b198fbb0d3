"""Methods that describe each sample by a few anchors, in time linear in the samples."""
