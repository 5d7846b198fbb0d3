"""Remove batches and continuous confounders from scaled views. See docs/covariates.md.

`encoding` turns the user's frame into numbers, `association` finds the covariates with an effect,
`small_levels` and `mixture` estimate the effects, `correction` applies them, and `learn` runs these
steps in order. `new_batches` extends a correction to batches that the fit never saw.
"""
