"""Draw the README's picture: handwritten digits by each view, fused, and against the truth.

python examples/readme_picture.py docs/images/demo.png
"""

import io
import sys

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import viewfuse as vf
from viewfuse.datasets import load_digits
from viewfuse.report import plot_map, plot_metadata

data = load_digits()
model = vf.AutoCluster(10, random_state=0).fit(data)

figure = Figure(figsize=(11.5, 4.6), dpi=110)
grid = figure.add_gridspec(3, 3, width_ratios=[1, 3.3, 3], hspace=0.25, wspace=0.08)
grid.update(left=0.01, right=0.99, bottom=0.1, top=0.93)
for row, view in enumerate(data.names):
    ax = plot_map(model, data, view=view, ax=figure.add_subplot(grid[row, 0]))
    # At this size the points must be finer, and the numbers would hide them.
    ax.collections[0].set_sizes([1])
    for number in list(ax.texts):
        number.remove()
plot_map(model, ax=figure.add_subplot(grid[:, 1]))
digits = pd.Series(data.labels, name="True digit")
plot_metadata(model, digits, ax=figure.add_subplot(grid[:, 2]))

figure.savefig(picture := io.BytesIO())
# A palette makes the file much smaller.
Image.open(picture).convert("RGB").quantize(96).save(sys.argv[1], optimize=True)
