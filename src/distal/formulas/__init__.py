"""The measures: formulas, declared properties and the catalogue. Nothing here knows how a formula is run."""
