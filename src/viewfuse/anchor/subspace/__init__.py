"""Methods that rebuild every view from one short code for each sample."""

from viewfuse.anchor.subspace.aimc import AIMC
from viewfuse.anchor.subspace.awmvc import AWMVC
from viewfuse.anchor.subspace.fpmvs import FPMVS
from viewfuse.anchor.subspace.omsc import OMSC
from viewfuse.anchor.subspace.smvsc import SMVSC

__all__ = ["AIMC", "AWMVC", "FPMVS", "OMSC", "SMVSC"]
