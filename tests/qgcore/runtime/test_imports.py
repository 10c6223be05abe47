import subprocess
import sys

PROGRAM = """
import sys
from jobs.cli import main

assert main(["extract", sys.argv[1], "--output", sys.argv[2], "--workers", "1"]) == 0
print("loaded:", *sorted({"apache_beam", "boto3", "google.auth", "google.cloud.storage", "pandas"} & set(sys.modules)))
import google.auth
"""


def test_extraction_loads_no_optional_package_and_leaves_them_importable(sample, tmp_path):
    command = [sys.executable, "-c", PROGRAM, sample / "dump.xml", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "loaded: apache_beam"
    assert "WARNING" not in done.stderr


def test_a_program_that_calls_the_library_keeps_its_packages(sample, tmp_path):
    program = """import sys, pivotqa
pivotqa.extract(sys.argv[1], output=sys.argv[2], workers=1)
print("google.auth" in sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", program, sample / "dump.xml", tmp_path], text=True)
    assert output.split() == ["True"]
