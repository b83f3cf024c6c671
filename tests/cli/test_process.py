"""What only a real process shows: pipes, signals, locales, completion and imports."""

import gzip
import os
import shutil
import subprocess
import sys

import pytest
from spreadsheets import EXAMPLES

DISTAL = [sys.executable, "-m", "distal"]
US = EXAMPLES / "usarrests.csv"


def python(code, *arguments, **more):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **more)


def test_gzipped_input_and_utf8_output_in_an_ascii_locale():
    plain = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    text = "Größe,a\nЖэл,1\nb,3\n".encode()
    done = subprocess.run([*DISTAL, "standardize", "-"], input=gzip.compress(text), capture_output=True, env=plain)
    assert (done.returncode, done.stdout.decode()) == (0, "Größe,a\nЖэл,-1\nb,1\n")


def test_closed_pipe_ends_quietly():
    command = [*DISTAL, "matrix", str(EXAMPLES / "penguins.csv")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(3) == b"id,"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_file_on_standard_input_is_not_overwritten(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(US.read_bytes())
    with path.open("rb") as file:
        assert subprocess.run([*DISTAL, "cluster", "-", "-o", path], stdin=file, capture_output=True).returncode == 2
    assert path.read_bytes() == US.read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_signal_while_writing_leaves_the_earlier_output(tmp_path, name, status):
    (path := tmp_path / "out.csv").write_text("earlier")
    code = f"""
import os, signal
from distal.cli.app import main
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda file: signal.raise_signal(signal.{name})
main()
"""
    done = python(code, "standardize", US, "-o", path)
    assert (done.returncode, done.stderr) == (status, "")
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["out.csv"]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_commands_flags_and_values():
    script = subprocess.run([*DISTAL, "completion", "bash"], capture_output=True, text=True, check=True).stdout

    def offered(line):
        ask = f'COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}; _shtab_distal; echo "${{COMPREPLY[@]}}"'
        return subprocess.run(["bash"], input=f"{script}\n{ask}", capture_output=True, text=True).stdout.split()

    assert offered("distal cl") == ["cluster"]
    assert offered("distal cluster t.csv --min-o") == ["--min-overlap"]
    assert offered("distal cluster t.csv --metric bray") == ["braycurtis"]


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [(["--help"], {"numpy", "pandas"}), (["cluster", US], {"scipy", "matplotlib", "rich", "python_calamine"})],
)
def test_small_job_imports_nothing_that_it_does_not_need(arguments, unneeded):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from distal.cli.app import main; main()"
    done = python(code, *arguments)
    assert done.returncode == 0
    assert not unneeded & set(done.stdout.splitlines()[-1].split())


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("output", [[], ["-o", "-"]])
def test_no_control_character_of_a_table_reaches_a_terminal(tmp_path, output):
    rows = "".join(f"r{n}\x1b]0;title\x07,\x9b2J\u202e,{n}\n" for n in range(3))
    (path := tmp_path / "t.csv").write_text("name\x1b[2J,note,x\x1b[31m\n" + rows, encoding="utf-8")
    screen, terminal = os.openpty()
    command = [*DISTAL, "cluster", path, "-k", "2", "--keep", "note", "--no-progress", *output]
    status = subprocess.run(command, stdout=terminal, stderr=terminal).returncode
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert status == 0
    assert r"r2\x1b]0;title\x07" in shown
    assert shown.replace("\r\n", "").isprintable()
