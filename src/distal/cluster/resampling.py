"""A sample of rows, clustered as the whole table was."""

from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.cluster.kcenter import traverse
from distal.cluster.methods import METHODS
from distal.cluster.preconditions import defined
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Positions, Source


def cluster_alike(sample: Source, choices: Mapping[str, Any], k: int) -> Positions:
    """Return labels from 0 for a small sample, by the method in a result's `choices`, in at most k clusters."""
    sample = defined(sample.with_options(replace(sample.options, progress=False)))
    method = METHODS[name := choices["method"]]
    if method.by_cutoff:
        return np.asarray(resolve_name(method.by_cutoff)(sample, choices["cutoff"]).labels)
    if (k := len(traverse(sample, sample.candidates(MAX_MISSING_FOR_CENTRE)[:1], min(k, len(sample))))) == 1:
        return np.zeros(len(sample), np.intp)
    if method.by_k:
        return np.asarray(resolve_name(method.by_k)(sample, [k], choices.get("seed", 0), 1)[0].labels)
    return Tree(quiet_linkage(sample, name), name, sample).cut(k)
