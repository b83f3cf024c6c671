"""A refusal lists every bad column, and each option that it offers makes the command succeed."""

import re
import shlex

import pytest

from distal import DistalError, fit
from distal.cli.app import main

COLUMNS = {
    "stray": ["1", "2", "oops", "4", "5", "6"],
    "limit": ["1", "<0.5", "3", "NA", "5", "5"],
    "day": ["2024-01-01", "2024-01-02", "soon", "2024-01-04", "?", "2024-01-04"],
    "order": ["01/02/2024", "03/04/2024"] * 3,
    "mark": ["1.234", "2.500"] * 3,
    "unit": ["1 kg", "2 kg", "300 g"] * 2,
    "kind": ["red", "blue"] * 3,
    "region": ["EU", "NA", "AS"] * 2,
}
VALUE = r"(?:'[^']*'|[^\s]+?)(?=[,.]? |\.$)"
#: Flags that follow each other, or are joined by "with", make one offer.
OFFER = re.compile(rf"--\w+ {VALUE}(?: (?:with )?--\w+ {VALUE})*")


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code, capsys.readouterr().err.strip()


@pytest.mark.parametrize("metric", [[], ["--metric", "manhattan"]])
@pytest.mark.parametrize(
    "names",
    [
        *([name] for name in COLUMNS if name != "kind"),
        *(["stray", "limit", "day"], ["stray", "kind"], ["region", "limit"], ["region", "kind"], ["unit", "stray"]),
    ],
)
def test_every_offer_works(tmp_path, capsys, names, metric):
    columns = {"x": list("352817"), "y": ["1", "n/a", "2", "2", "3", "1"]} | {name: COLUMNS[name] for name in names}
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    (path := tmp_path / "t.csv").write_text("".join(";".join(row) + "\n" for row in rows))
    status, message = run(capsys, "matrix", path, *metric)
    assert status == 2
    assert all(repr(name) in message for name in names if metric or name != "kind")
    offers = OFFER.findall(message)
    assert offers
    for offer in offers:
        flags = shlex.split(offer.replace(" with ", " "))
        status, second = run(capsys, "matrix", path, *([] if "--metric" in flags else metric), *flags)
        assert status == 0, f"{message}\n{offer}\n{second}"


def test_many_bad_columns_are_all_named(tmp_path, capsys):
    names = [f"c{at}" for at in range(12)]
    rows = [["x", *names], *([str(at), *["low" if at == 7 else str(at)] * 12] for at in range(9))]
    (path := tmp_path / "t.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    message = run(capsys, "matrix", path)[1]
    assert all(repr(name) in message for name in names)
    assert "--na low" in message


def test_keep_is_not_offered_where_it_would_leave_nothing(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text("name,a\nA,1\nB,2\nC,oops\nD,2\n")
    message = run(capsys, "matrix", path)[1]
    assert "'oops' in line 4" in message
    assert "--keep" not in message
    assert "--id" not in message


@pytest.mark.parametrize(("metric", "offer"), [("gower", "row_id=nominal"), ("manhattan", "id=numeric")])
def test_a_type_is_offered_that_leaves_something_to_measure(tmp_path, capsys, metric, offer):
    (path := tmp_path / "t.csv").write_text("id,row_id,a\n5,A,1\n3,B,2\n9,C,4\n")
    arguments = ["matrix", path, "--keep", "a", "--metric", metric]
    assert OFFER.findall(run(capsys, *arguments)[1]) == [f"--types {offer}"]
    assert run(capsys, *arguments, "--types", offer)[0] == 0


def test_unknown_levels_and_third_values_are_refused_with_the_other_faults():
    frame = {"size": list("SMLS"), "side": list("uvwu"), "arm": list("pqrs"), "dose": ["1", "2", "x", "4"]}
    with pytest.raises(DistalError, match=r"'L' in row 2 .*3 different .*'side'.*4 different .*'arm'.*'x' in row 2"):
        fit(frame, types={"size": ["S", "M"], "side": "binary", "arm": "binary"})
