import subprocess
import sys

from pipeline.storage import atomic_file

OTHER = """import pathlib, sys, pipeline.storage
with pipeline.storage.atomic_file(pathlib.Path(sys.argv[1])) as file:
    file.write(b"theirs")"""


def test_two_writers_of_one_path_leave_one_whole_result(tmp_path):
    with atomic_file(path := tmp_path / "out") as file:
        file.write(b"ours, " * 9999)
        subprocess.run([sys.executable, "-c", OTHER, path], check=True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"ours, " * 9999, [path])
