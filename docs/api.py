"""Write docs/api.md from the docstrings. Run it after changing a public signature or docstring: python docs/api.py"""

import inspect
import pkgutil
import re
from pathlib import Path

import distal

PAGE = Path(__file__).with_suffix(".md")
OPENING = """# API reference

`python docs/api.py` makes this page from the docstrings, which `help()` shows too. The
[README](../README.md#the-manual) lists the pages that explain each topic."""

# What each section describes, as paths under `distal`.
SECTIONS = {
    "Tables and models": ["fit", "precomputed", "load", "standardize", "compare", "measures"],
    "SciPy's calls": ["pdist", "cdist", "linkage"],
    "Spaces and clusters": ["Space", "Clustering", "Centres", "Tree"],
    "Other results": [
        "neighbours.Nearest",
        "neighbours.Within",
        "joining.JoinedTree",
        "maps.PrincipalCoordinates",
        "analysis.nmds.search.NonmetricMap",
        "analysis.tsne.NeighbourMap",
        "analysis.permutation.dispersion.Dispersion",
        "analysis.permutation.matrix_tests.Correlation",
        "analysis.axioms.Axioms",
        "analysis.inspection.Inspection",
        "analysis.outcomes.Comparison",
    ],
    "Your own measures, and bits": ["Measure", "ops", "Bits"],
    "Unit balls": ["plot.unit_ball", "plot.gallery"],
    "scikit-learn": ["sklearn.Clusterer", "sklearn.NeighborsTransformer", "sklearn.Standardizer"],
    "Errors": ["DistalError", "DistalWarning"],
}

# Members that other parts of distal use, and that a program should not rely on. None stands for all of a class's.
INTERNAL = {
    "Space": "fences file_name interpreted_column interpreted_table is_from_file learn_fences measure new_rows places "
    "shareable_choices",
    "Clustering": "chose_k has_centres reach restored state tried",
    "Centres": "restored",
    "Tree": "merged_rows",
    "Measure": None,
}


def page():
    """Return the whole reference as Markdown."""
    parts, contents = [], ["| section | names |", "| --- | --- |"]
    for title, paths in SECTIONS.items():
        parts.append(f"## {title}")
        names = []
        for path in paths:
            thing = pkgutil.resolve_name(f"distal.{path}")
            is_exported = path.split(".")[0] in dir(distal)
            names.append(name := path if is_exported else thing.__name__)
            parts += entry("###", name, thing)
            for member, value in members(thing):
                parts += entry("####", f"{name}.{member}", value)
        links = ", ".join(f"[`{name}`](#{name.lower().replace('.', '')})" for name in names)
        contents.append(f"| {title} | {links} |")
    return "\n\n".join([OPENING, "\n".join(contents), *parts]) + "\n"


def members(thing):
    """Return the names and values of a module's exports, or of a class's documented methods and properties."""
    if inspect.ismodule(thing):
        return [(name, getattr(thing, name)) for name in thing.__all__]
    internal = INTERNAL.get(thing.__name__, "")
    if not inspect.isclass(thing) or internal is None:
        return []
    names = {name for base in own_bases(thing) for name in vars(base) if not name.startswith("_")}
    return [
        (name, getattr(thing, name)) for name in sorted(names - set(internal.split())) if is_documented(thing, name)
    ]


def is_documented(cls, name):
    """Return whether a member is a method or a property with a docstring, and not a default or scikit-learn's own."""
    value = inspect.getattr_static(cls, name)
    function = getattr(value, "fget", None) or getattr(value, "func", value)
    return inspect.isroutine(function) and function.__module__.startswith("distal") and bool(function.__doc__)


def own_bases(cls):
    """Return a class and those of its bases that are distal's."""
    return [base for base in cls.__mro__ if base.__module__.startswith("distal")]


def entry(level, name, thing):
    """Return the paragraphs on one name: its heading, how to call it, and its docstring."""
    summary, sections = split(thing)
    is_class = inspect.isclass(thing)
    if is_class:
        inherited = [split(base)[1].get("Attributes") for base in own_bases(thing) if base.__doc__]
        if attributes := next(filter(None, inherited), None):
            sections["Attributes"] = attributes
    parts = [f"{level} {name}"]
    if (inspect.isroutine(thing) and callable(thing)) or (is_class and "Parameters" in sections):
        parts.append(f"`{call(name, thing, sections)}`")
    parts.append(summary)
    for title, text in sections.items():
        if title == "Examples":
            parts.append(f"```pycon\n{text}\n```")
        elif title in ("Parameters", "Attributes", "Returns", "Raises"):
            parts.append(f"**{title}**\n\n" + "\n".join(items(text)))
        else:
            parts.append(text)
    return parts


def split(thing):
    """Return the opening text of a numpydoc docstring, and its sections by title."""
    summary, *rest = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(thing.__doc__))
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def call(name, thing, sections):
    """Return a signature without its annotations. A class shows only the parameters that it documents."""
    shown = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
    shown = [each for each in shown if each.name != "self"]
    if inspect.isclass(thing):
        heads = " ".join(re.findall(r"^\w[\w, ]*", sections["Parameters"], re.MULTILINE))
        shown = [each for each in shown if each.name in re.findall(r"\w+", heads)]
    return name + re.sub(r"<(\w+\.\w+): [^>]*>", r"\1", str(inspect.Signature(shown)))


def items(text):
    """Yield a line of Markdown for each `names : type` of a section, with the indented lines under it."""
    for block in re.split(r"\n(?=\S)", text):
        head, *lines = (line.strip() for line in block.splitlines())
        names, _, kind = head.partition(" : ")
        if not kind and not re.fullmatch(r"[\w.*]+(, [\w*]+)*", names):
            yield "\n" + block  # A paragraph after the list.
            continue
        label = ", ".join(f"`{name}`" for name in names.split(", ")) + (f" ({kind})" if kind else "")
        description = " ".join(filter(None, lines))
        yield f"- {label}: {description}" if description else f"- {label}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
