"""The pages on measures say what the catalogue holds."""

from pathlib import Path

import distal

DOCS = Path(__file__).parents[2] / "docs"


def catalogue_table():
    """Return the rows that docs/measures.md must hold."""
    lines = []
    for name, row in distal.measures().iterrows():
        aliases = ", ".join(f"`{alias}`" for alias in row["aliases"].split(", ") if alias)
        axioms = " ".join(axiom[0].upper() for axiom in row["axioms"].split(", "))
        cells = (f"`{name}`", aliases, row["formula"], row["range"], row["domain"], axioms, row["geometry"])
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def test_the_table_of_measures_is_the_catalogue():
    page = (DOCS / "measures.md").read_text(encoding="utf-8")
    _header, _rule, table = page[page.index("| name | aliases |") :].split("\n\n")[0].split("\n", 2)
    assert table == catalogue_table()


def test_every_option_of_a_measure_is_described():
    page = (DOCS / "measures.md").read_text(encoding="utf-8")
    options = {option for listed in distal.measures()["options"] for option in listed.split(", ") if option}
    assert [option for option in options if f"`{option}`" not in page and f"`{option}=" not in page] == []
