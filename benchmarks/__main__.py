"""Time distal beside the fastest peer for each job. A ratio is the peer's time over distal's.

Exits with status 1 if an answer differs, a ratio is under its floor, or a job takes too much memory.
"""

import argparse
import itertools
import time
import warnings
from dataclasses import replace
from pathlib import Path

import distal
from benchmarks import (
    clusters,
    density,
    genomes,
    matrices,
    memory,
    phylogenies,
    places_and_trees,
    report,
    searches,
    series,
    significance,
    specialists,
    startup,
    strings,
)
from benchmarks.race import race
from benchmarks.sweep import random_job

SPEED = {
    "Matrices": matrices.JOBS,
    "Neighbours and clusters": clusters.JOBS,
    "Exact searches": searches.JOBS,
    "Dense regions": density.JOBS,
    "Specialists, and real tables": specialists.JOBS,
    "Strings": strings.JOBS,
    "Series": series.JOBS,
    "Aligned sequences": genomes.JOBS,
    "Places and phylogenies": places_and_trees.JOBS,
    "Joined trees, leaf order and support": phylogenies.JOBS,
    "Tests of groups": significance.JOBS,
    "Small inputs and start-up": startup.JOBS,
}
#: These stay out of the mean.
BEYOND = {
    "Wide neighbours, and Dask": clusters.BEYOND,
    "Shortcuts, against the plain way": searches.BEYOND,
}


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", help="run only the jobs whose name holds one of these")
    add("--skip", action="append", default=[], metavar="WORD", help="leave out the jobs whose name holds this")
    add("--list", action="store_true", help="show the jobs and their shapes, and run none")
    add("--shape", action="append", type=shape, metavar="ROWSxCOLUMNS", help="in place of each job's own; repeatable")
    add("--scale", type=float, default=1, help="multiply the rows of each job")
    add("--seed", type=int, default=0)
    add("--seconds", type=float, default=1, help="how long to alternate the two sides of a job")
    add("--sweep", type=float, metavar="SECONDS", help="run random jobs, numbered from the seed, and rank them")
    add("--markdown", type=Path, metavar="FILE", help="write the tables to this file")
    add("--chart", type=Path, metavar="FILE", help="draw the headline ratios to this image")
    return parser.parse_args()


def shape(text):
    rows, columns = map(int, text.lower().split("x"))
    return rows, columns


def wanted(job, args):
    return any(word in job.name for word in args.words or [""]) and not any(word in job.name for word in args.skip)


def chosen(jobs, args):
    """Yield the wanted jobs, once for each shape."""
    for job in jobs:
        for rows, columns in (args.shape or [(job.case.rows, job.case.columns)]) if wanted(job, args) else ():
            case = job.case.resized(max(10, round(rows * args.scale)))
            yield replace(job, case=replace(case, columns=columns, seed=args.seed))


def run_table(title, columns, cells, jobs, run):
    """Print each result as it comes, and return the results and their Markdown."""
    results = []
    for job in jobs:
        if not results:
            print(f"\n{title}\n{report.line(columns, columns)}")
        results.append(run(job))
        print(report.line(columns, cells(results[-1])), flush=True)
    return results, [report.markdown_table(title, columns, map(cells, results))] * bool(results)


def run_speeds(tables, args):
    speeds, pages = [], []
    for title, jobs in tables.items():
        results, page = run_table(
            title, report.SPEED_COLUMNS, report.speed_cells, chosen(jobs, args), lambda job: race(job, args.seconds)
        )
        speeds, pages = speeds + results, pages + page
    return speeds, pages


def run_tables(args):
    speeds, pages = run_speeds(SPEED, args)
    if speeds:
        pages.append(report.summary(speeds) + "\n")
        print(f"\n{pages[-1]}", end="")
    beyond, more = run_speeds(BEYOND, args)
    sizes, page = run_table(
        "Memory and time", report.MEMORY_COLUMNS, report.memory_cells, chosen(memory.JOBS, args), memory.measure
    )
    results = speeds + beyond + sizes
    if args.markdown:
        args.markdown.write_text("\n".join([report.machine() + "\n", *pages, *more, *page]))
    if args.chart:
        report.write_chart(speeds, args.chart)
    return bool(results) and all(result.passed for result in results)


def run_sweep(args):
    """A job that raises is reported and the sweep goes on. `--sweep 0 --seed N` runs job N alone."""
    results, failures, end = [], 0, time.perf_counter() + args.sweep
    for job in map(random_job, itertools.count(args.seed)):
        try:
            if wanted(job, args):
                results.append(race(job, args.seconds / 5, limit=2 * args.seconds))
                print(report.line(report.SPEED_COLUMNS, report.speed_cells(results[-1])), flush=True)
        except Exception as error:
            failures += 1
            print(f"{job.name}, {job.case}: {type(error).__name__}: {error}", flush=True)
        if time.perf_counter() > end:
            break
    if results:
        print(f"\nThe worst first\n{report.line(report.SPEED_COLUMNS, report.SPEED_COLUMNS)}")
        for result in sorted(results, key=lambda result: (result.agrees, result.ratio))[:25]:
            print(report.line(report.SPEED_COLUMNS, report.speed_cells(result)))
        print(f"\n{report.summary(results)} Raised an error: {failures}.")
    return not failures and all(result.passed for result in results)


def main():
    args = parse()
    if args.list:
        for job in chosen(itertools.chain(*SPEED.values(), *BEYOND.values(), memory.JOBS), args):
            print(f"{job.name:<28}{job.case}")
        return 0
    warnings.simplefilter("ignore", distal.DistalWarning)
    print(report.machine())
    return int(not (run_tables(args) if args.sweep is None else run_sweep(args)))


if __name__ == "__main__":
    raise SystemExit(main())
