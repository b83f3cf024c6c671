"""Counts of mismatches between sequences, alleles and categories, against a naive loop."""

import gzip
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import distal
from distal import tuning
from distal.cluster.methods import METHODS

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def count(first, second, known):
    return sum(x != y for x, y in zip(first, second, strict=True) if known(x) and known(y))


def naive(rows, known=lambda cell: cell is not None):
    return [count(x, y, known) for x, y in combinations(rows, 2)]


def snps(sequences, letters="ACGT"):
    return naive([each.upper() for each in sequences], letters.__contains__)


def alignment(n, sites, letters="ACGT", noise="", rate=0.3, seed=0):
    """Draw relatives of one sequence, in both cases, with a tenth of their sites from `noise`."""
    rng = np.random.default_rng(seed)
    rows = np.tile(np.random.default_rng(sites).choice(list(letters), sites), (n, 1))
    rows = np.where(rng.random(rows.shape) < rate, rng.choice(list(letters), rows.shape), rows)
    rows = np.where(rng.random(rows.shape) < 0.3, np.strings.lower(rows), rows)
    if noise:
        rows[:, 1:] = np.where(rng.random(rows.shape) < 0.1, rng.choice(list(noise), rows.shape), rows)[:, 1:]
    return ["".join(row) for row in rows]


def fasta(path, sequences, prefix="s", width=60, end="\n"):
    lines = []
    for at, sequence in enumerate(sequences):
        lines += [f">{prefix}{at} ward {at % 2}", *(sequence[i : i + width] for i in range(0, len(sequence), width))]
    data = end.join(lines).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.mark.parametrize("sites", [1, 31, 64, 65, 700])
@pytest.mark.parametrize("noise", ["", "N-n?RYKMSWBDHVX.*"])
def test_nucleotides(sites, noise):
    rows = alignment(9, sites, noise=noise)
    for dtype in ("float64", "float32"):
        assert_array_equal(distal.pdist(rows, "snp", dtype=dtype), snps(rows))
    assert_array_equal(distal.cdist(rows[:2], rows[2:], "snp"), squareform(snps(rows))[:2, 2:])


def test_amino_acids_rna_and_symbols():
    proteins = alignment(8, 90, AMINO_ACIDS, "X-BZ?")
    assert_array_equal(distal.pdist(proteins, "snp"), snps(proteins, AMINO_ACIDS))
    assert_array_equal(distal.pdist(proteins, "snp", alphabet="dna", undefined=0), snps(proteins))
    assert distal.pdist(["MKVN", "MKAD"], "snp").tolist() == [2]
    assert distal.cdist(["MKLQ"], ["ACGT"], "snp").tolist() == [[4]]
    assert distal.pdist(["ACGUUN", "acuuga"], "snp").tolist() == [2]
    assert distal.fit(["ACGT", "ACGA"], "snp").matrix(["ACUU"]).to_numpy().tolist() == [[1, 2]]
    assert distal.fit(["1120", "2221"], "snp").condensed().tolist() == [3]
    assert distal.fit(["ACGT", "ACGA"], "snp").matrix({"0": "ACGG"}).to_numpy().tolist() == [[1, 1]]
    assert distal.pdist(["0120?", "0P211"], "snp").tolist() == [2]
    with pytest.raises(distal.DistalError, match="alphabet"):
        distal.pdist(proteins, "snp", alphabet="peptide")


@pytest.mark.parametrize("noise", ["", "N"])
@pytest.mark.parametrize("rate", [0, 0.002])
def test_leaving_out_constant_sites_changes_nothing_even_where_only_new_rows_differ(noise, rate):
    rows, new = alignment(30, 900, noise=noise, rate=rate), alignment(20, 900, noise=noise, rate=rate * 2, seed=1)
    expected, space = squareform(snps(rows + new)), distal.fit(rows, "snp")
    assert_array_equal(space.matrix(), expected[:30, :30])
    assert_array_equal(space.matrix(new), expected[30:, :30])


def test_gaps_do_not_rescale_it_and_a_pair_without_shared_sites_is_undefined():
    assert distal.pdist([[1, np.nan, 0, 4], [2, 7, 3, np.nan]], "snp", missing="pairwise").tolist() == [2]
    assert distal.pdist(["ACNN", "NNGT", "AAGA"], "snp", undefined=9).tolist() == [9, 1, 1]
    assert distal.pdist(["ACGN", "NCGT", "AAGA"], "snp", undefined=9, min_overlap=3).tolist() == [9, 1, 2]
    with pytest.raises(distal.DistalError, match="share no column"):
        distal.pdist(["ACNN", "NNGT"], "snp")
    with pytest.raises(distal.DistalError, match="gaps or unknown letters in row 1"):
        distal.pdist(["ACGT", "ACGN"], "snp", missing="raise")
    assert len(distal.fit(["ACGT", "ACGN", "ACGA"], "snp", missing="drop")) == 2


def test_sites_take_weights_and_have_shares():
    rows = ["ACGT", "TCGA", "TCNT"]
    assert distal.pdist(rows, "snp", w=[3, 1, 1, 0.5]).tolist() == [3.5, 3, 0.5]
    assert distal.fit(rows, "snp", weights=[0, 1, 1, 1]).condensed().tolist() == [1, 0, 1]
    assert distal.fit(rows, "snp").explain().tolist() == pytest.approx([0.5, 0, 0, 0.5])


@pytest.mark.parametrize(("low", "high"), [(0, 3), (-1, 300), (2**32 - 9, 2**32 - 2), (0.5, 4)])
@pytest.mark.parametrize("metric", ["mismatches", "hamming"])
def test_whole_numbers_as_planes_of_bits(low, high, metric):
    rng = np.random.default_rng(0)
    rows = low + rng.integers(0, high - low, (tuning.PLANE_ROWS, tuning.PLANE_COLUMNS + 3)).astype(float)
    rows[rng.random(rows.shape) < 0.1] = np.nan
    shared = ~np.isnan(rows[:, None] + rows)
    expected = ((rows[:, None] != rows) & shared).sum(axis=2) / (shared.sum(axis=2) if metric == "hamming" else 1)
    assert_array_equal(distal.cdist(rows, rows.copy(), metric, missing="pairwise"), expected)


def test_a_column_of_sequences_is_found_among_others():
    rows = alignment(6, 50, noise="N")
    frame = pd.DataFrame({"dna": rows, "name": list("uvwxyz"), "year": range(6)})
    space = distal.fit(frame, "mismatches")
    assert (space.labels.tolist(), space.kept) == (list("uvwxyz"), ["year"])
    for given in (frame, frame["dna"], frame[["dna"]], np.array(rows), tuple(rows)):
        assert_array_equal(distal.fit(given, "snp").condensed(), snps(rows))
        assert_array_equal(space.matrix(given), squareform(snps(rows)))
    for given in (frame["dna"], frame[["dna"]], np.array(rows), np.array(rows, "S")):
        assert_array_equal(distal.pdist(given, "snp"), snps(rows))
    assert_array_equal(
        distal.linkage(rows, "single", "snp")[:, 2], hierarchy.linkage(np.array(snps(rows), float))[:, 2]
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["ACGT", "ACG"], "row 1 has 3 sites, and row 0 has 4"),
        (["ACGT", None], "row 1 is empty"),
        (["ACGT", "ACGÜ"], "ASCII"),
    ],
)
def test_bad_sequences_are_refused(rows, message):
    for call in (distal.pdist, distal.fit):
        with pytest.raises(distal.DistalError, match=message):
            call(rows, "snp")


@pytest.mark.parametrize(
    ("name", "width", "end"), [("a.fasta", 60, "\n"), ("a.fa.gz", 7, "\r\n"), ("a.txt", 999, "\n\n")]
)
def test_a_fasta_file_gets_mismatches_by_default(tmp_path, name, width, end):
    rows = alignment(7, 130, noise="N-")
    space = distal.fit(fasta(tmp_path / name, rows, width=width, end=end))
    assert space.measure.name == "mismatches"
    assert space.table["description"].to_dict() == {f"s{at}": f"ward {at % 2}" for at in range(7)}
    assert_array_equal(space.condensed(), snps(rows))
    assert space.values.packed.nbytes == 7 * 130


def test_what_an_alignment_cannot_take(tmp_path):
    path = fasta(tmp_path / "a.fasta", ["ACGT", "ACNA"])
    assert distal.fit(path, "hamming").condensed().tolist() == [1 / 3]
    refused = {"mismatches": {"metric": "euclidean"}, "no use": {"scale": "zscore"}, "whole": {"transpose": True}}
    for message, options in refused.items():
        with pytest.raises(distal.DistalError, match=message):
            distal.fit(path, **options)
    with pytest.raises(distal.DistalError, match=r"'s1' has 3 sites.*align"):
        distal.fit(fasta(tmp_path / "b.fasta", ["ACGT", "ACG"]))
    with pytest.raises(distal.DistalError, match="5 sites"):
        distal.fit(path).nearest(fasta(tmp_path / "c.fasta", ["ACGTA"]), k=1)
    with pytest.raises(distal.DistalError, match="both as sequences"):
        distal.fit(path).nearest([[0, 1, 2, 3]], k=1)


@pytest.mark.filterwarnings("ignore::distal.DistalWarning")
def test_genotypes_can_be_compared_and_checked(tmp_path):
    rows = alignment(12, 30, noise="N")
    path = fasta(tmp_path / "a.fasta", [*rows, rows[0].swapcase()])
    for table in (path, profiles(12)[1]):
        assert distal.compare(table, k=2).table.index[0].lower().startswith("mismatches")
    assert distal.fit(path).check().identity


def test_whole_headers_label_the_rows_where_first_words_repeat(tmp_path):
    (path := tmp_path / "a.fa").write_text("\ufeff>Homo sapiens\nAC GT\n>Homo erectus\nACGA\n")
    assert distal.fit(path).labels.tolist() == ["Homo sapiens", "Homo erectus"]


@pytest.mark.filterwarnings("ignore::distal.DistalWarning")
@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("kmeans", "refined_ward")])
def test_each_method_clusters_an_alignment_as_it_does_the_matrix(tmp_path, method):
    rows = alignment(24, 200, noise="N", rate=0.05)
    request = {name: {"k": 3, "cutoff": 12}[name] for name in METHODS[method].counted_by[:1]}
    result = distal.fit(fasta(tmp_path / "a.fasta", rows)).cluster(method, **request)
    assert_array_equal(result.labels, distal.precomputed(np.array(snps(rows), float)).cluster(method, **request).labels)


@pytest.mark.parametrize("as_file", [True, False])
def test_a_saved_model_places_next_weeks_sequences(tmp_path, as_file):
    rows = ["A" * 40, "A" * 39 + "C", "G" * 40, "G" * 38 + "NT"]
    result = distal.fit(fasta(tmp_path / "a.fasta", rows) if as_file else rows, "snp").cluster("single", cutoff=4)
    result.save(tmp_path / "model")
    result.report(tmp_path / "report.html")
    new = ["G" * 37 + "CCT", "A" * 20 + "T" * 20]
    for given in (fasta(tmp_path / "new.fa.gz", new, "new"), new, pd.DataFrame({"id": ["p", "q"], "0": new})):
        placed = distal.load(tmp_path / "model").assign(given)
        assert placed[["cluster", "distance", "far"]].to_numpy().tolist() == [[1, 1, False], [0, 20, True]]


def profiles(n, spell=str, seed=0):
    """Draw allele numbers, with None for no call, and the table that chewBBACA would write for them."""
    rng = np.random.default_rng(seed)
    alleles = [[None if rng.random() < 0.1 else int(rng.integers(1, 4 + seed)) for _ in range(9)] for _ in range(n)]
    codes = ["LNF", "PLOT3", "PLOT5", "LOTSC", "NIPH", "NIPHEM", "ALM", "ASM", "PAMA", "-"]
    cells = [
        [
            rng.choice(codes) if each is None else "INF-" * (spell is str and rng.random() < 0.1) + spell(each)
            for each in row
        ]
        for row in alleles
    ]
    frame = pd.DataFrame(cells, columns=[f"lmo{at}.fasta" for at in range(9)])
    frame.insert(0, "FILE", [f"isolate{seed}_{at}" for at in range(n)])
    return alleles, frame


SPELLINGS = {
    "numbers": str,
    "hashes": lambda allele: f"{allele * 0x9E3779B97F4A7C15F39CC0605CEDC835:040x}",
    "short hashes": lambda allele: f"1234e56{allele}",
    "long integers": lambda allele: str(2**63 - 9 + allele),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_chewbbacas_tables_and_new_alleles(tmp_path, spell):
    (old, frame), (new, later) = profiles(25, spell), profiles(3, spell, seed=2)
    expected = squareform(naive(old + new))
    frame.to_csv(path := tmp_path / "results_alleles.tsv", sep="\t", index=False)
    later.to_csv(next_week := tmp_path / "later.tsv", sep="\t", index=False)
    assert_array_equal(distal.cdist(later.iloc[:, 1:], frame.iloc[:, 1:], "snp"), expected[25:, :25])
    for given in (path, frame, frame.set_index("FILE")):
        distal.fit(given).save(tmp_path / "model")
        space = distal.load(tmp_path / "model")
        assert (space.measure.name, space.labels[0]) == ("mismatches", "isolate0_0")
        assert_array_equal(space.matrix(), expected[:25, :25])
        for rows in (next_week, later):
            assert_array_equal(space.matrix(rows), expected[25:, :25])


def test_isolates_named_by_numbers_are_no_locus(tmp_path):
    (path := tmp_path / "a.tsv").write_text("FILE\ta\tb\tc\n11\t1\t2\tLNF\n12\tINF-3\t2\t4\n13\t3\t1\tINF-5\n")
    space = distal.fit(path)
    assert (space.labels.tolist(), space.condensed().tolist()) == ([11, 12, 13], [1, 2, 2])


def test_zero_is_an_allele_unless_na_names_it(tmp_path):
    rows = np.array([[0, 1, 5], [3, 1, 0], [3, 2, 5]])
    frame = pd.DataFrame(rows, columns=["a", "b", "c"])
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    assert distal.pdist(rows, "snp", na=0).tolist() == [0, 1, 1]
    assert "0 counts as an allele" in distal.fit(path, "snp").notes[0]
    for given in (rows, frame, path, frame.astype(str)):
        assert distal.fit(given, "snp").condensed().tolist() == [2, 2, 2]
        space = distal.fit(given, "snp", na=0)
        assert space.condensed().tolist() == [0, 1, 1]
        for new in (rows, frame, path) if given is not rows else [rows]:
            assert_array_equal(space.matrix(new), squareform([0, 1, 1]))


def test_long_integers_are_told_apart():
    rows = np.array([[2**62, 1], [2**62 + 1, 1], [2**62, 2]])
    for given in (rows, rows.tolist(), pd.DataFrame({"a": rows[:, 0], "b": [1.0, 1.0, 2.0]})):
        assert distal.pdist(given, "snp").tolist() == [1, 1, 2]
        assert distal.pdist(given, "hamming").tolist() == [0.5, 0.5, 1]
        assert_array_equal(distal.fit(given, "snp").matrix(given), squareform([1, 1, 2]))
        assert_array_equal(distal.fit(given, "hamming").matrix(given), squareform([0.5, 0.5, 1]))
    assert distal.fit([[2**70, 1], [2**70 + 1, 1]], "snp").condensed().tolist() == [1]
    with pytest.raises(distal.DistalError, match="float32"):
        distal.pdist([[2**24], [2**24 + 1]], "snp", dtype="float32")


def test_categories_keep_words_that_an_allele_caller_also_uses():
    frame = pd.DataFrame({"id": list("abc"), "country": ["ASM", "USA", "USA"], "size": ["S", "S", None]})
    space = distal.fit(frame, "mismatches")
    assert space.condensed().tolist() == distal.pdist(frame.iloc[:, 1:], "mismatches").tolist() == [1, 1, 0]
    assert space.matrix({"country": "ASM", "size": "XL"}).to_numpy().tolist() == [[1, 2, 1]]
    assert distal.fit({"c": ["red", "blue"]}, "snp", types={"c": "nominal"}).condensed().tolist() == [1]


def test_a_mistyped_allele_is_refused():
    frame = profiles(25)[1]
    frame.iloc[3, 2] = "1.2.3"
    with pytest.raises(distal.DistalError, match=r"'1\.2\.3'.*lmo1"):
        distal.fit(frame)


def test_a_count_as_hammings_cutoff_points_to_mismatches():
    with pytest.raises(distal.DistalError, match="metric='mismatches'"):
        distal.fit(np.eye(9), "hamming").cluster(cutoff=7)
