"""What the piper track's scores are defined on: two versions, and a bank with one file for each task."""

from pathlib import Path

VERSIONS = {"mujoco": "3.3.0", "numpy": "1.24.4"}
BANK_FOLDER = Path(__file__).with_name("bank")
RELEASED_FOLDER = Path(__file__).with_name("released")
PARAPHRASES = Path(__file__).with_name("paraphrases.tsv")
