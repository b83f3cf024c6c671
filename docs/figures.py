"""Draw the images in the docs. Run it from the repository's root: python docs/figures.py"""

from io import BytesIO
from pathlib import Path

from PIL import Image

import distal

arrests = distal.fit("examples/usarrests.csv").cluster(k=4)
penguins = distal.fit("examples/penguins.csv", keep=["species", "year"]).cluster(k=3)
modules = distal.fit("examples/genes.csv", "pearson").cluster("average", k=4)
samples = distal.fit("examples/genes.csv", "pearson", transpose=True, metadata="examples/samples.csv")
cores = distal.fit("examples/soil_counts.csv", "braycurtis", metadata="examples/soil_sites.csv")
figures = {
    "heatmap": penguins.plot("heatmap"),
    "data": arrests.plot("data"),
    "pcoa": penguins.plot("pcoa"),
    "expression": modules.plot("data", column_tree=True, column_metadata="examples/samples.csv", stability=True),
    "support": samples.plot("dendrogram", support=1000, colour="tissue", log=True),
    "communities": cores.plot("pcoa", colour="habitat"),
    "balls": distal.plot.gallery(),
}
for name, figure in figures.items():
    figure.savefig(drawn := BytesIO(), format="png", dpi=100)
    # A palette of 256 colours makes the file a third of the size, but is too few for strips beside a colour scale.
    image = Image.open(drawn).convert("RGB")
    image = image if name == "expression" else image.quantize()
    image.save(Path(__file__).parent / "images" / f"{name}.png", optimize=True)
