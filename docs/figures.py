"""Draw the images in the docs. Run it from the repository's root: python docs/figures.py"""

from io import BytesIO
from pathlib import Path

from PIL import Image

import distal

arrests = distal.fit("examples/usarrests.csv").cluster(k=4)
penguins = distal.fit("examples/penguins.csv", keep=["species", "year"]).cluster(k=3)
figures = {
    "heatmap": penguins.plot("heatmap"),
    "data": arrests.plot("data"),
    "pcoa": penguins.plot("pcoa"),
    "balls": distal.plot.gallery(),
}
for name, figure in figures.items():
    figure.savefig(drawn := BytesIO(), format="png", dpi=100)
    # A palette of 256 colours makes the file a third of the size.
    Image.open(drawn).convert("RGB").quantize().save(Path(__file__).parent / "images" / f"{name}.png", optimize=True)
