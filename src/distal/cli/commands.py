"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import os
import shlex
import sys
from contextvars import ContextVar
from functools import partial
from typing import Annotated, Any

from distal.cli import flags, messages
from distal.cli.group_tests import test
from distal.cli.map_command import pcoa
from distal.cli.option_groups import (
    MEASURES,
    ClusterFlags,
    ColumnFlags,
    Common,
    File,
    Model,
    Other,
    Output,
    ReadingFlags,
    Running,
)
from distal.cli.parsing import Flag, build
from distal.cli.plot_command import plot
from distal.cli.tree_command import tree
from distal.errors import DistalError, unknown

#: The command line as it was typed.
invocation: ContextVar[str] = ContextVar("invocation", default="")
_k = partial(Flag, metavar="K", names=("-k", "--k"))


def cluster(
    file: File,
    report: Annotated[str | None, Flag("Write a page with figures, profiles and the rows.", "R.html")] = None,
    column_metadata: Annotated[str | None, Flag("A table that describes the columns, for the report.", "FILE")] = None,
    profile: Annotated[str | None, Flag("Write each cluster's size, medoid and means.", "P.csv")] = None,
    save: Annotated[str | None, Flag("Write a model, for `distal assign`.", "MODEL")] = None,
    rows: Annotated[bool | None, Flag("With --no-rows, the model holds only the centres and the scaling.")] = None,
    export: Annotated[list[str] | None, Flag("Write the tree: .nwk, or .cdt for TreeView.", "T.nwk")] = None,
    *,
    clustering: ClusterFlags,
    common: Common,
) -> None:
    """Put the rows in clusters, and write the table with a cluster column.

    Examples:
      distal cluster usarrests.csv --report report.html
      distal cluster penguins.xlsx --keep species -k 3 -o clusters.xlsx
      distal cluster genes.csv --metric spearman --method average -k 5
      distal cluster distances.csv --precomputed --cutoff 0.3
    """
    from distal.cli import inputs, outputs
    from distal.files.write.treeview import targets
    from distal.files.write.writing import write_table
    from distal.formulas.phylogeny import tree_file

    if rows is not None and not save:
        raise DistalError(f"{flags.as_flag('rows', rows)} says what a model holds. Give --save too.")
    request = clustering.keywords()
    if column_metadata and not report:
        raise DistalError("--column-metadata adds strips to the report's heat map. Add --report, or leave it out.")
    others = [report, save, *(path for name in export or () for path in targets(name))]
    outputs.check([file, column_metadata], common.out, [profile], others)
    space = inputs.fitted(file, common)
    result = space.cluster(**request)
    if rows is False:
        from distal.files.model.without_rows import check_needs_no_rows

        check_needs_no_rows(result)  # before any file is written
    for name in export or ():
        result.export(name)
    if save:
        result.save(save, rows=rows is not False)
    if report:
        read = [file, common.measuring.metadata, column_metadata, tree_file(space.choices.get("tree"))]
        command = _without_folders([*read, common.out.output, report, profile, save, *(export or ())])
        result.report(report, command, column_metadata=column_metadata)
    if profile:
        table = result.profile()
        table.insert(1, "medoid", space.labels[result.medoids], allow_duplicates=True)
        write_table(table, profile)
    answer = result.table.shape[1] - space.table.shape[1]
    summary = None
    if outputs.watched(common.out):
        from distal.cli.preview import preview
        from distal.plot.display import heading_and_table

        heading, clusters = heading_and_table(result)
        summary = result.verdict_reason, [f"{heading}:", *preview(clusters, hint=False), ""]
    outputs.emit(
        result.table,
        common.out,
        result.notes,
        options=space.source.options,
        answer=answer,
        array=result.table.iloc[:, -answer:].to_numpy() if isinstance(request["cutoff"], list) else result.labels,
        summary=summary,
    )


def _without_folders(paths: list[str | None]) -> str:
    """Return the command line with only the names of its files, since a folder can name a person or a project."""
    longest_first = sorted(filter(None, paths), key=len, reverse=True)

    def shortened(word: str) -> str:  # A path may be joined to its flag, as in --save=PATH.
        path = next((path for path in longest_first if word.endswith(path)), "")
        return word.removesuffix(path) + os.path.basename(os.path.normpath(path)) if path else word

    return shlex.join(map(shortened, shlex.split(invocation.get())))


def matrix(file: File, other: Other = None, *, common: Common) -> None:
    """Write the distance between each two rows, or from each row of OTHER to each of FILE.

    Examples:
      distal matrix usarrests.csv --metric manhattan --scale range -o d.xlsx
      distal matrix genes.csv --transpose --metric pearson --similarity
      distal matrix cells.parquet --dtype float32 -o d.zarr

    A .npy or .zarr output is streamed to disk, and may be larger than memory.
    """
    from distal.cli import inputs, outputs
    from distal.files.matrix.stores import is_store

    store = common.out.output if common.out.output and is_store(common.out.output) else None
    outputs.check([file, other], common.out, streamed=store is not None)
    space, new = inputs.fitted_with(file, other, common, writes_similarity=True)
    similarities = common.measuring.similarity and not common.measuring.precomputed
    notes = new.notes if new else []
    if store:
        space.write(store, new, similarity=similarities)
        outputs.conclude(common.out, len(new.frame if new else space), [*space.notes, *notes])
        return
    table = space.similarity(new) if similarities else space.matrix(new)
    # A matrix keeps its first column even if that only counts the rows, so that it reads back as one.
    table.index.name = table.index.name or ""
    outputs.emit(table, common.out, [*space.notes, *notes], options=space.source.options)


def nearest(
    file: File,
    other: Other = None,
    k: Annotated[int | None, _k("Neighbours of each row. By default, 5.")] = None,
    within: Annotated[
        float | None, Flag("List all pairs at most this far apart.", "D", ("--within", "--radius"))
    ] = None,
    recall: Annotated[
        float | None, Flag("Save time by finding only at least this share of the true neighbours.", "SHARE")
    ] = None,
    seed: Annotated[int, Flag("For the search with --recall.", "N")] = 0,
    *,
    common: Common,
) -> None:
    """List the rows of FILE that are nearest to each of its rows, or to each row of OTHER.

    Examples:
      distal nearest usarrests.csv -k 3
      distal nearest vectors.npy -k 15 --recall 0.95 -o neighbours.parquet
      distal nearest library.csv new.csv --metric tanimoto --within 0.3
    """
    from distal.cli import inputs, outputs

    if k is not None and within is not None:
        raise DistalError("-k and --within ask different questions. Give one of them.")
    if recall is not None and within is not None:
        raise DistalError("--within finds every pair, and takes no --recall. Leave that out, or give -k.")
    outputs.check([file, other], common.out)
    space, new = inputs.fitted_with(file, other, common)
    if k is None:
        k = max(1, min(5, len(space) - (new is None)))
    found = space.nearest(new, k=k, recall=recall, seed=seed) if within is None else space.within(within, new)
    outputs.emit(found.table, common.out, [*space.notes, *found.notes], options=space.source.options)


def assign(
    model: Model, file: File, *, columns: ColumnFlags, out: Output, reading: ReadingFlags, running: Running
) -> None:
    """Put new rows in the clusters of a saved model, and flag those that are far from all.

    Example:
      distal cluster penguins.csv --keep species -k 3 --save penguins.distal
      distal assign penguins.distal new.csv
    """
    from distal.centres_only import Centres
    from distal.cli import inputs, outputs
    from distal.clustering import Clustering
    from distal.cuts import Cuts
    from distal.fitting import load
    from distal.space import Space

    outputs.check([model, file], out)
    loaded = load(model, **running.keywords(out.quiet))
    if isinstance(loaded, Space):
        raise DistalError(f"{model!r} holds a fit without clusters. Make a model with `distal cluster --save`.")
    result: Clustering[Any] = loaded.of_centres if isinstance(loaded, Centres) else loaded
    space, known, notes = result.space, set(result.space.notes), list[str]()
    if (rows := inputs.collection(file, columns, running)) is None:
        rows = inputs.read_new(file, space, columns, reading)
        notes = rows.notes
    table = result.assign(rows)
    notes = [*notes, *(note for note in space.notes if note not in known)]
    answer = 3 * len(result.cuts) if isinstance(result, Cuts) else 3
    labels = table.iloc[:, -answer::3] if isinstance(result, Cuts) else table["cluster"]
    outputs.emit(table, out, notes, options=space.source.options, answer=answer, array=labels.to_numpy())


def standardize(
    file: File,
    scale: Annotated[list[str] | None, Flag("zscore by default; several are applied in order.", "NAME")] = None,
    pseudocount: Annotated[float | None, Flag("Added to each value by clr. 0 by default.", "X")] = None,
    *,
    columns: ColumnFlags,
    out: Output,
    reading: ReadingFlags,
) -> None:
    """Scale the columns of numbers, and leave the rest as they are.

    Examples:
      distal standardize usarrests.csv
      distal standardize counts.csv --scale log1p,range --keep depth
      distal standardize customers.csv --scale spend=log1p,zscore
    """
    from distal.cli import inputs, outputs
    from distal.fitting import standardized

    outputs.check([file], out)
    sheet = inputs.read(file, columns, reading)
    options = inputs.roles(columns, sheet) | ({} if pseudocount is None else {"pseudocount": pseudocount})
    table, notes = standardized(sheet, flags.scale(scale) or "zscore", **options)
    # An array has no names by which labels and kept columns could be told from the rest.
    scaled = table.attrs.pop("scaled", None) if hasattr(table, "attrs") else None
    wanted = scaled and (out.output or "").lower().endswith(".npy")
    outputs.emit(table, out, notes, array=table[scaled].to_numpy() if wanted else None)


def pick(
    file: File,
    n: Annotated[int, Flag("How many rows. By default, 10.", "N", ("-n", "--n", "-k"))] = 10,
    *,
    common: Common,
) -> None:
    """Pick rows that are far apart, each the farthest from those before it.

    Example:
      distal pick molecules.csv --id nsc --metric tanimoto -n 50
    """
    from distal.cli import inputs, outputs

    outputs.check([file], common.out)
    space = inputs.fitted(file, common)
    positions = space.pick(n)
    table = space.table.iloc[positions]
    outputs.emit(table.rename_axis(str(table.index.name or "")), common.out, space.notes, array=positions)


def inspect(file: File, *, common: Common) -> None:
    """Show each column's share of the distance and its gaps, with the ties and the axioms of a metric.

    Example:
      distal inspect usarrests.csv --metric euclidean
    """
    from distal.cli import inputs, outputs

    outputs.check([file], common.out)
    space = inputs.fitted(file, common)
    found = space.inspect()
    outputs.emit(found.table, common.out, space.notes, answer=1, rows=100, findings=found.findings)


def compare(
    file: File,
    target: Annotated[str | None, Flag("Rank the measures by how well neighbours agree on this.", "COLUMN")] = None,
    k: Annotated[int | None, _k("Clusters in the partitions that are compared.")] = None,
    *,
    common: Common,
) -> None:
    """Try several measures and scalings, and tell whether the choice matters.

    Here --metric and --scale list alternatives; + joins the steps of one scaling.

    Examples:
      distal compare penguins.csv --keep year --target species
      distal compare usarrests.csv --metric euclidean,manhattan --scale zscore,log1p+range
    """
    from distal import comparison
    from distal.cli import inputs, outputs

    if common.measuring.precomputed or common.measuring.similarity:
        raise DistalError("compare measures a table's rows itself, so it takes no --precomputed or --similarity.")
    outputs.check([file], common.out)
    options = inputs.fit_options(common)
    metrics, scale = options.pop("metric", None), options.pop("scale", ())
    scales = [scale] if isinstance(scale, dict) else [steps.split("+") for steps in scale]
    sheet = inputs.read_for_fit(file, common, options)
    found = comparison.compare(
        sheet, metrics, scales or None, target, k=k, **inputs.roles(common.columns, sheet), **options
    )
    outputs.emit(found.table, common.out, [*sheet.notes, *found.notes], rows=100, findings=found.findings)


def metrics(
    name: Annotated[str | None, Flag("A measure or its alias.", "NAME", positional=True, suggestions=MEASURES)] = None,
    *,
    out: Output,
) -> None:
    """List the measures, or describe one.

    Examples:
      distal metrics
      distal metrics tanimoto
    """
    from distal.cli import outputs
    from distal.cli.preview import preview
    from distal.formulas.catalogue import resolve
    from distal.listing import measures

    outputs.check([], out)
    table = measures() if name is None else measures().loc[[resolve(name).name]]
    if out.output or not sys.stdout.isatty():
        outputs.emit(table, out)
    elif name is None:
        lines = preview(table[["family", "domain", "aliases"]], len(table), hint=False)
        messages.show([*lines, "", "For a measure's formula, range and axioms: distal metrics NAME"], sys.stdout)
    else:
        for key, value in table.reset_index().iloc[0].items():
            messages.say(f"{key:9} {value or '-'}", sys.stdout)


def completion(shell: Annotated[str, Flag("bash, zsh, tcsh or fish.", "SHELL", positional=True)]) -> None:
    """Print a script with which a shell completes commands, options and their values.

    Examples:
      distal completion bash > ~/.local/share/bash-completion/completions/distal
      distal completion zsh > ~/.zfunc/_distal
    """
    import shtab

    if shell not in shtab.SUPPORTED_SHELLS:
        raise unknown("shell", shell, shtab.SUPPORTED_SHELLS)
    print(shtab.complete(build(ALL, completing=True)[0], shell))


ALL = (
    *(cluster, assign, nearest, matrix, pick, pcoa, tree, test, plot),
    *(standardize, inspect, compare, metrics, completion),
)
