"""A file in a known format gives, with no option, the distances of the numbers that it was made from."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.io import mmwrite
from scipy.spatial.distance import cdist, pdist, squareform
from spreadsheets import as_csv, save_xlsx

import distal
from distal import DistalError
from distal.files.read.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")

COUNTS = np.random.default_rng(0).permutation(900)[:36].reshape(12, 3)
SAMPLES = ["a", "ID_b", "c"]
CLADE = "k__Bacteria|p__P|c__C|o__O|f__F|g__G"


def lines(*rows):
    return "".join((row if isinstance(row, str) else "\t".join(map(str, row))) + "\n" for row in rows)


def body(values, before=lambda i: [f"g{i}"], after=lambda i: []):
    return [[*before(i), *row, *after(i)] for i, row in enumerate(values.tolist())]


def quoted(cells):
    return ['"' + cell.replace('"', '""') + '"' for cell in cells]


#: Each format's name in the note, its text for some values, and the columns that it keeps.
TABLES = {
    "gct": (
        "GCT",
        lambda x: lines(
            "#1.2", [len(x), 3], ["Name", "Description", *SAMPLES], *body(x, lambda i: [f"g{i}", f"5' cap, {i % 3}"])
        ),
        ["Description"],
    ),
    "gct 1.3": (
        "GCT",
        lambda x: lines(
            "#1.3",
            [len(x), 3, 2, 2],
            ["id", "symbol", "entrez", *SAMPLES],
            ["dose", "na", "na", 1, 10, 10],
            ["cell", "na", "na", "A375", "A375", "MCF7"],
            *body(x, lambda i: [f"g{i}", f"S{i}", 7 * i]),
        ),
        ["symbol", "entrez"],
    ),
    "pcl": (
        "PCL",
        lambda x: lines(
            ["YORF", "NAME", "GWEIGHT", "GORDER", *SAMPLES],
            ["EWEIGHT", "", "", "", 1, 1, 1],
            ["EORDER", "", "", "", 3, 1, 2],
            *body(x, lambda i: [f"g{i}", "kinase", 1, i]),
        ),
        ["NAME", "GWEIGHT", "GORDER"],
    ),
    "cdt": (
        "CDT",
        lambda x: lines(
            ["GID", "YORF", "NAME", "GWEIGHT", *SAMPLES],
            ["AID", "", "", "", "ARRY0X", "ARRY2X", "ARRY1X"],
            ["EWEIGHT", "", "", "", 1, 1, 1],
            *body(x, lambda i: [f"GENE{i}X", f"g{i}", "", "1.000000"]),
        ),
        ["GID", "NAME", "GWEIGHT"],
    ),
    "geo": (
        "GEO",
        lambda x: lines(
            '!Series_title\t"A "quoted" title"',
            '!Series_summary\t"One 5" plate, each day"',
            "",
            ["!Sample_title", *quoted(["one", "two", "three"])],
            ["!Sample_characteristics_ch1", *quoted(["tissue: liver", "tissue: lung", "age: 9"])],
            "!series_matrix_table_begin",
            quoted(["ID_REF", *SAMPLES]),
            *body(x, lambda i: [f'"g{i}"']),
            "!series_matrix_table_end",
        ),
        [],
    ),
    "featurecounts": (
        "featureCounts",
        lambda x: lines(
            '# Program:featureCounts v2.0.6; Command:"featureCounts" "--extraAttributes" "gene_name,level" "x.bam"',
            ["Geneid", "Chr", "Start", "End", "Strand", "Length", "gene_name", "level", *SAMPLES],
            *body(x, lambda i: [f"g{i}", *([1, 5, 9, "-"] if i % 4 else ["X;X", "1;7", "4;9", "+;+"]), 99 + i, "N", 2]),
        ),
        ["Chr", "Start", "End", "Strand", "Length", "gene_name", "level"],
    ),
    "htseq": (
        "HTSeq",
        lambda x: lines(
            *body(x, lambda i: [f"g{i}", f"S{i}"]),
            *([f"__{why}", "", 9000, 8000, 0] for why in ("no_feature", "ambiguous", "alignment_not_unique")),
        ),
        ["column2"],
    ),
    "biom": (
        "BIOM",
        lambda x: lines(
            "# Constructed from biom file",
            ["#OTU ID", *SAMPLES, "taxonomy"],
            *body(x.astype(float), after=lambda i: [f"k__Bacteria; p__P{i % 2}"]),
        ),
        ["taxonomy"],
    ),
    "qiime": (
        "QIIME",
        lambda x: lines(
            "# Collected in May",
            ["sample-id", "barcode-sequence", "a", "b", "c"],
            ["#q2:types", "categorical", "numeric", "numeric", "numeric"],
            *body(x, lambda i: [f"g{i}", "ACGT"[i % 4] * 6])[:5],
            "#lost\tAAAA\t1\t2\t3",
            *body(x, lambda i: [f"g{i}", "ACGT"[i % 4] * 6])[5:],
        ),
        ["barcode-sequence"],
    ),
    "metaphlan": (
        "MetaPhlAn",
        lambda x: lines(
            "#mpa_v30_CHOCOPhlAn_201901",
            ["clade_name", "NCBI_tax_id", *SAMPLES],
            ["UNKNOWN", -1, 5, 5, 5],
            *([CLADE[:end], "2|7", *x.sum(axis=0)] for end in (11, 16, 21, 26, 31, 36)),
            *body(x, lambda i: [f"{CLADE}|s__g{i}", f"2|{i}"]),
            [f"{CLADE}|s__g0|t__SGB1", "2|0|", *x[0]],
        ),
        ["NCBI_tax_id"],
    ),
    "mothur": (
        "mothur",
        lambda x: lines(
            ["label", "Group", "numOtus", *SAMPLES, ""],
            *body(x, lambda i: ["0.10", f"g{i}", 3], lambda i: [""]),
            *body(x[:, :2], lambda i: ["0.1", f"g{i}", 2], lambda i: [""]),
        ),
        ["label", "numOtus"],
    ),
    "orange": (
        "Orange",
        lambda x: lines(
            ["name", "a", "b", "c", "kind", "depth"],
            ["string", "continuous", "c", "c", "x y", "c"],
            ["meta", "", "unit=cm", "", "class", "i"],
            *body(x, after=lambda i: ["xy"[i % 2], i * i]),
        ),
        ["kind", "depth"],
    ),
    "orange in one row": (
        "Orange",
        lambda x: lines(["mS#name", "C#a", "b", "C#c", "cD#kind"], *body(x, after=lambda i: [i % 3])),
        ["kind"],
    ),
    "qualtrics": (
        "Qualtrics",
        lambda x: as_csv(
            [
                ["StartDate", "Progress", "ResponseId", "Q1", "Q2", "Q3", "Q4", "T_Page Submit", "arm"],
                ["Start Date", "Progress", "Response ID", "How\nmany?", "Age", "Pets, all", "Why?", "Timing", "arm"],
                [
                    f'{{"ImportId":"{id}"}}'
                    for id in [
                        "startDate",
                        "progress",
                        "_recordId",
                        "QID1",
                        "QID2_TEXT",
                        "QID3_1",
                        "QID4_TEXT",
                        "QID5_PAGE_SUBMIT",
                        "arm",
                    ]
                ],
                *body(x, lambda i: ["2024-01-31 10:00:00", 100 - i, f"g{i}"], lambda i: [f"so {i % 2}", i / 7, i % 2]),
            ]
        ),
        ["StartDate", "Progress", "Q4", "T_Page Submit", "arm"],
    ),
    "arff": (
        "ARFF",
        lambda x: lines(
            "% It's a comment",
            "@RELATION 'a test'",
            "@attribute name string",
            "@ATTRIBUTE 'leaf width' REAL",
            "@attribute b\tinteger",
            "@attribute c numeric % in cm",
            "@attribute remark string",
            "@data",
            *(f"'g{i}', {a},{b}, {c},'it\\'s 5%, \"so\"'" + ",{2}" * (i == 3) for i, (a, b, c) in enumerate(x)),
            "%",
        ),
        ["remark"],
    ),
    "sparse arff": (
        "ARFF",
        lambda x: lines(
            "@relation r",
            "@attribute name string",
            *(f"@attribute {name} numeric" for name in "abcd"),
            "@data",
            *(f"{{0 'g{i}', 1 {a}, 2 {b},4 {c}}}" for i, (a, b, c) in enumerate(x)),
        ),
        [],
    ),
}
SAVINGS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf and mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.txt"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def text_of(format, values=COUNTS):
    return TABLES[format][1](values)


def assert_read(space, format, values=COUNTS):
    name, _, kept = TABLES[format]
    assert [label.removeprefix(f"{CLADE}|s__") for label in space.labels] == [f"g{i}" for i in range(len(values))]
    assert space.kept == kept
    assert any(note.startswith("Read as") and name in note for note in space.notes)
    measured = space.values.toarray()[:, [0, 1, 3]] if sparse.issparse(space.values) else space.values
    assert_allclose(measured, values)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("format", TABLES)
def test_a_format_needs_no_option(save, format, saving):
    assert_read(distal.fit(save(SAVINGS[saving](text_of(format))), "manhattan"), format)


@pytest.mark.parametrize("format", TABLES)
def test_a_large_file_reads_as_a_small_one(save, format):
    values = np.random.default_rng(1).integers(10**5, 10**6, (7000, 3))
    assert_read(distal.fit(save(text_of(format, values)), "manhattan"), format, values)


@pytest.mark.parametrize("format", ["gct", "gct 1.3", "pcl", "biom", "qiime", "htseq", "mothur", "orange"])
def test_a_format_that_went_through_a_spreadsheet(save, tmp_path, format):
    rows = [line.split("\t") for line in text_of(format).replace("0.10", "unique").splitlines()]
    rows = [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]
    for path in (save(as_csv(rows)), save(as_csv(rows, ";"), "semicolons"), save_xlsx(tmp_path / "t.xlsx", data=rows)):
        assert_read(distal.fit(path, "manhattan"), format)


@pytest.mark.parametrize("format", TABLES)
def test_new_rows_saved_models_and_choices(save, tmp_path, format):
    path, new = save(text_of(format)), save(text_of(format, COUNTS[:7] + 1), "new.txt")
    space = distal.fit(path, "manhattan")
    assert_allclose(distal.fit(path, **space.choices).condensed(), pdist(COUNTS, "cityblock"))
    space.cluster(k=2).save(tmp_path / "model")
    result = distal.load(tmp_path / "model")
    assert_allclose(result.space.matrix(new), cdist(COUNTS[:7] + 1, COUNTS, "cityblock"))
    assigned = result.assign(new)
    assert list(assigned.index) == list(space.labels[:7])
    assert set(space.kept) <= set(assigned.columns)


@pytest.mark.parametrize("format", ["gct", "gct 1.3", "pcl", "cdt", "geo", "featurecounts", "biom", "metaphlan"])
def test_transposing_compares_the_samples(save, format):
    space = distal.fit(path := save(text_of(format)), "manhattan", transpose=True)
    assert list(space.labels) == SAMPLES
    assert_allclose(space.condensed(), pdist(COUNTS.T, "cityblock"))
    assert_allclose(distal.fit(path, **space.choices).condensed(), space.condensed())
    assert_allclose(space.matrix(save(text_of(format, COUNTS + 1), "new")), cdist(COUNTS.T + 1, COUNTS.T, "cityblock"))


def test_what_describes_the_samples_is_kept_once_they_are_rows(save):
    gct = distal.fit(save(text_of("gct 1.3")), transpose=True)
    assert gct.table[gct.kept].to_dict("list") == {"dose": ["1", "10", "10"], "cell": ["A375", "A375", "MCF7"]}
    geo = distal.fit(save(text_of("geo")), transpose=True, keep="tissue")
    assert geo.table[geo.kept].fillna("").to_dict("list") == {
        "title": ["one", "two", "three"],
        "tissue": ["liver", "lung", ""],
        "age": ["", "", "9"],
    }


def test_the_command_reads_a_format_from_standard_input():
    command = [sys.executable, "-m", "distal", "matrix", "-", "--metric", "manhattan", "--transpose"]
    done = subprocess.run(command, input=gzip.compress(text_of("geo").encode()), capture_output=True, check=True)
    assert_allclose(pd.read_csv(io.BytesIO(done.stdout), index_col=0), squareform(pdist(COUNTS.T, "cityblock")))
    assert b"GEO series matrix" in done.stderr


@pytest.mark.parametrize("header", [[], ["\ta.bam\tb.bam\tc.bam"], ["gene\t1\t2\t3"]])
def test_htseq_with_numbers_for_genes(save, header):
    space = distal.fit(save(lines(*header, *body(COUNTS, lambda i: [7 * i]), "__no_feature\t9\t9\t9")), "manhattan")
    assert list(map(str, space.labels)) == [str(7 * i) for i in range(12)]
    assert_allclose(space.values, COUNTS)


def test_the_users_options_win(save):
    path = save(text_of("gct 1.3"))
    assert distal.fit(path, types={"entrez": "numeric"}).columns == ["entrez", *SAMPLES]
    assert distal.fit(path, weights={"entrez": 2}).columns == ["entrez", *SAMPLES]
    space = distal.fit(path, id="symbol", keep="c", lines="7..9")
    assert (list(space.labels), space.kept) == (["S1", "S2", "S3"], ["id", "entrez", "c"])
    assert len(distal.fit(save(text_of("htseq")), lines="..")) == 15
    assert not any("GCT" in note for note in read_table(path, header=5).notes)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nc,d\nm,c\nd,d\nc,w\n",
        "name,grade,x\nAnn,c,1\nbob,d,2\ncy,c,4\n",
        "5\n3\n8\n1\n9\n2\n",
        "2024\nname,a,b\nx,1,2\ny,3,5\n",
        "language,C#,F#\nx,1,2\ny,3,5\n",
        "sample-id\ta\tb\nx\t1\t2\ny\t3\t5\n",
    ],
)
def test_a_plain_table_is_in_no_format(save, text):
    assert not any(note.startswith("Read as") for note in read_table(save(text)).notes)


@pytest.mark.parametrize("format", TABLES)
def test_a_file_that_is_cut_anywhere_is_read_or_refused(save, format):
    text, refusals = text_of(format, COUNTS[:3]), 0
    for end in np.linspace(1, len(text) - 1, 25).astype(int):
        try:
            assert len(distal.fit(save(text[:end]), "gower"))
        except DistalError:
            refusals += 1
    assert refusals


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of("gct").replace("12\t3", "13\t3"), r"promises 13 rows by 3 samples, and it has 12 by 3.*lines='4\.\.'"),
        (text_of("geo").removesuffix("!series_matrix_table_end\n"), "stops before the end"),
        (text_of("geo", COUNTS[:0]), "has no values.*supplementary"),
        (text_of("geo").replace(f"\t{COUNTS[2, 1]}\t", "\toops\t"), "'oops' in line 10, column 'ID_b'"),
        (text_of("arff").replace(f" {COUNTS[2, 0]},", " oops,"), "'oops' in line 11, column 'leaf width'"),
        (text_of("arff").replace("integer", "relational"), "line 5 declares"),
        (text_of("sparse arff").replace(",4 ", ",5 "), "in line 8 is past the last of the 5 attributes"),
        (text_of("sparse arff").replace(",4 ", ",2 "), "in line 8 gives an attribute a second value"),
        (text_of("sparse arff").replace(",4 ", ",4 x"), "in line 8 is not a number"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 5\n", "damaged Matrix Market"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n9 1 5\n", "damaged Matrix Market"),
        ("%%MatrixMarket matrix array real general\n99999 99999\n1\n", "claims 9,999,800,001 entries"),
        ("#FPS1\n#num_bits=12\nff1f\ta\n", "num_bits=12"),
        ("#FPS1\nff0f\ta\nff\tb\n", "row 'b' has 2 digits"),
        ("3\nA\nB 1\nC 2\n", "PHYLIP matrix of 3 rows, but it ends early"),
        ("3\nA\nB 1\nC 2 x\n", "PHYLIP matrix of 3 rows, but line 4"),
    ],
    ids=lambda value: value[:24],
)
def test_a_damaged_file_is_refused(save, text, message):
    with pytest.raises(DistalError, match=message):
        distal.fit(save(text))


def test_layer_picks_mothurs_label_and_metaphlans_rank(save):
    space = distal.fit(save(text_of("mothur")), "manhattan", layer="0.1")
    assert_allclose(space.values, COUNTS[:, :2])
    assert_allclose(space.matrix(save(text_of("mothur"), "new")), space.matrix())
    assert_allclose(read_table(save(text_of("metaphlan")), layer="Genus").frame[SAMPLES], [COUNTS.sum(axis=0)])
    for format, message in (("mothur", "unknown label"), ("metaphlan", "unknown rank"), ("gct", "a single table")):
        with pytest.raises(DistalError, match=message):
            distal.fit(save(text_of(format)), layer="x")


def test_one_metaphlan_profile_adds_up_to_100_once(save):
    clades = [("k__A", 100), ("k__A|p__B", 70), ("k__A|p__C", 30), ("k__A|p__B|c__D", 60), ("k__A|p__B|c__E", 10)]
    for above, row in (
        (["#SampleID\tMetaphlan2_Analysis"], "{}\t{}"),
        (["#mpa_v30", "#SampleID\tS", "#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species"], "{}\t2\t{}"),
    ):
        space = distal.fit(save(lines(*above, *(row.format(*clade) for clade in clades))), "manhattan")
        assert space.values.tolist() == [[30], [60], [10]]


@pytest.mark.parametrize(
    "text",
    [
        "@relation r\n@attribute k {1,2,3,NA}\n@attribute x real\n@data\n1,0\n2,0\n3,4\n?,1\nNA,0\n",
        "@relation r\n@attribute k {1,2,3,NA}\n@attribute x real\n@data\n{}\n{0 2}\n{0 3,1 4}\n{0 ?, 1 1}\n{0 NA}\n",
        "k\tx\nd\tc\n\t\n1\t0\n2\t0\n3\t4\n?\t1\n9\t0\n",
        "id\tk\tx\n#q2:types\tcategorical\tnumeric\n#q2:missing\tINSDC:missing\t\n"
        "a\t1\t0\nb\t1.0\t0\nc\t3\t4\nd\tnot collected\t1\ne\tNA\t0\n",
    ],
    ids=["arff", "sparse arff", "orange", "qiime"],
)
def test_declared_categories_are_not_numbers(save, text):
    space = distal.fit(path := save(text + text.splitlines(keepends=True)[-1] * 2), "gower")
    assert space.types == {"k": "nominal", "x": "numeric"}
    assert space.matrix().iloc[0].tolist() == [0, 0.5, 1, 0.25, 0.5, 0.5, 0.5]
    assert_allclose(space.matrix(path), space.matrix())


def test_qualtrics_lists_of_choices_are_not_decimals(save):
    marks = [f'{{"ImportId":"{id}"}}' for id in ("_recordId", "QID1", "QID2")]
    answers = [[f"R_{i}", i * i, ticked] for i, ticked in enumerate(["1,3", "2", "1,3", "2,4", "2"])]
    space = distal.fit(save(as_csv([["ResponseId", "Q1", "Q2"], ["Response ID", "Age", "Pets"], marks, *answers])))
    assert space.types == {"Q1": "numeric", "Q2": "nominal"}


@pytest.mark.parametrize("text", ["3,,\nA,,\nB,NA,\nC,1,2\n", "3\nA\t0\tNA\t1\nB\tNA\t0\t2\nC\t1\t2\t0\n"])
def test_phylip_with_a_gap(save, text):
    assert distal.precomputed(save(text), undefined=9).condensed().tolist() == [9, 1, 2]


def test_distal_reads_its_own_cdt(tmp_path):
    frame = pd.DataFrame(COUNTS / 7, [f"g{i}" for i in range(12)], SAMPLES).mask(COUNTS % 11 == 0)
    space = distal.fit(frame, "manhattan", types={"ID_b": "numeric"})
    for method in ("average", "kmedoids"):
        space.cluster(method, k=2).export(path := tmp_path / f"{method}.cdt")
        assert_allclose(distal.fit(path, "manhattan").matrix().loc[frame.index, frame.index], space.matrix())


@pytest.mark.parametrize("n_bits", [8, 166, 64])
def test_fps_has_the_bits_that_its_header_counts(save, n_bits):
    bits = np.random.default_rng(2).random((9, n_bits)) < 0.5
    rows = ([row.tobytes().hex(), f"mol {i}", "CCO"] for i, row in enumerate(np.packbits(bits, 1, "little")))
    path = save(lines("#FPS1", f"#num_bits={n_bits}", "#type=Example/1 a=1", *rows))
    space = distal.fit(path)
    assert (space.labels[3], space.kept) == ("mol 3", ["column3"])
    assert_allclose(space.condensed(), pdist(bits, "jaccard"))
    assert_allclose(distal.fit(path, "hamming").matrix(path), squareform(pdist(bits, "hamming")))


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_matrix_market(tmp_path, form):
    values = COUNTS * (COUNTS % 3 > 0)
    mmwrite(path := tmp_path / "m.mtx", form(values))
    space = distal.fit(path, "manhattan")
    assert sparse.issparse(space.values) == (form is not np.asarray)
    assert_allclose(space.matrix(path), squareform(pdist(values, "cityblock")))
    assert_allclose(distal.fit(path, "manhattan", transpose=True).condensed(), pdist(values.T, "cityblock"))
    mmwrite(path, form(squareform(pdist(values))), symmetry="symmetric")
    assert_allclose(distal.precomputed(path).condensed(), pdist(values))


SHAPES = {
    "square": lambda row, at: row,
    "lower": lambda row, at: row[:at],
    "lower with diagonal": lambda row, at: row[: at + 1],
    "upper": lambda row, at: row[at + 1 :],
    "upper with diagonal": lambda row, at: row[at:],
}


@pytest.mark.parametrize("wrap", [3, 100])
@pytest.mark.parametrize(
    "name", ["t{}  ", "7.{}0\t", "Strain {:<3}", "Homo sapi{}", "a longer name_{}  ", "E coli {}\t"]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_phylip(save, shape, name, wrap):
    square, rows = squareform(pdist(COUNTS[:8]).round(2)), ["    8"]
    for at, row in enumerate(square):
        cells = [f"{value:.2f}" for value in SHAPES[shape](row, at)]
        rows.append(name.format(at) + "\n ".join(" ".join(cells[i : i + wrap]) for i in range(0, len(cells), wrap)))
    for space in (distal.precomputed(path := save(lines(*rows))), distal.fit(path)):
        assert list(space.labels) == [name.format(at).strip() for at in range(8)]
        assert_allclose(space.matrix(), square)


def test_phylip_as_biopython_writes_it(tmp_path):
    from Bio.Phylo.TreeConstruction import DistanceMatrix

    with (path := tmp_path / "d.phy").open("w") as file:
        DistanceMatrix(["a", "b", "c"], [[0], [0.25, 0], [0.5, 0.75, 0]]).format_phylip(file)
    assert distal.precomputed(path).condensed().tolist() == [0.25, 0.5, 0.75]


@pytest.mark.parametrize("corner", ["id", "ID", "sampleid", "Feature ID"])
def test_qiime_metadata_under_a_plain_header_is_known_by_its_comments(save, corner):
    space = distal.fit(save(f"{corner}\tph\tn\n# week one, am\ns1\t7.1\t3\n#s2\t1\t1\ns3\t6.5\t4\ns4\t6\t9\n"))
    assert space.table["ph"].to_dict() == {"s1": 7.1, "s3": 6.5, "s4": 6}


def test_a_plain_table_may_have_labels_and_notes_that_start_with_a_hash(save):
    space = distal.fit(save("id,a,b\n#1,1,2\n#2,3,4\nc,5,7\n# from the lab\n"))
    assert list(space.labels) == ["#1", "#2", "c"]


def test_qualtrics_questions_may_share_a_name(save):
    ids = ",".join(f'"{{""ImportId"":""{id}""}}"' for id in ("_recordId", "QID1", "QID2"))
    space = distal.fit(save(f'ResponseId,Q1,Q1\nResponse ID,"How\nmany?",Why?\n{ids}\nR_a,1,5\nR_b,2,3\nR_c,4,4\n'))
    assert space.table.to_dict("list") == {"Q1": [1, 2, 4], "Q1 (2)": [5, 3, 4]}
