import pytest
from spreadsheets import EXAMPLES

from distal.cli.app import main


def status(flags):
    with pytest.raises(SystemExit) as ending:
        main(["cluster", str(EXAMPLES / "usarrests.csv"), *flags.split()])
    return ending.value.code


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-k 2 --k 3", "-k 2 and --k 3"),
        ("--seed 0 --seed=1", "--seed 0 and --seed 1"),
        ("--method ward --method single", "--method ward and --method single"),
        ("--progress --no-progress", "--progress and --no-progress"),
        ("--metric minkowski --param p=1 --param p=3", "'p' two values"),
        ("--metric minkowski --param p=1,p=3", "'p' two values"),
        ("--weights Murder=1 --weights Murder=2", "'Murder' two values"),
        ("--types Rape=numeric,Rape=ordinal", "'Rape' two values"),
    ],
)
def test_an_option_with_two_values_is_refused(capsys, flags, named):
    assert status(flags) == 2
    assert named in capsys.readouterr().err


def test_an_option_may_repeat_its_value():
    assert status("-k 2 --k 2 --no-progress --no-progress -q --quiet --weights Rape=2 --weights Rape=2") == 0
