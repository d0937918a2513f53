"""A few of the cases of `make faults`, chosen so that none depends on how fast the machine is."""

import pytest

from faults.job import Case
from faults.modes import MODES
from faults.runner import run_case
from faults.score import RIGHT
from faults.table import FAULTS


@pytest.mark.parametrize("fault, mode, culprit", [
    ("raise-finally-destroy", "plain", 1),
    ("segfault", "plain", 0),
    ("cancelled", "plain", 0),
    ("healthy-handled", "plain", 2),
    ("agree-to-stop", "plain", 1),
    ("exit-0-early", "plain", 1),
    ("raise", "torchrun", 3),
    ("sigkill", "torchrun", 3),
    ("stall-subgroups", "plain", 1),
    ("stall-sleep", "torchrun", 2),
])
def test_the_diagnosis_is_right(fault, mode, culprit, tmp_path):
    case = Case(FAULTS[fault], MODES[mode], culprit, timeout=60, patience=60, is_timed=False)
    result = run_case(case, tmp_path)
    logs = "\n".join(path.read_text(errors="replace") for path in sorted(tmp_path.glob("*.log")))
    assert result.grade == RIGHT, f"{result.words}\n{logs}"
    assert "Sanitizer" not in logs and "runtime error:" not in logs, logs
