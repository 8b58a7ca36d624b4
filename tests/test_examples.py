import subprocess
import sys
from pathlib import Path

import pytest
from helpers import budget_seconds

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "quickstart.py": ["Accuracy on 84 unseen penguins: ", "(baseline: 50%)", "Culmen Depth (mm)"],
    "raw_table.py": ["'day': 'date'", "The export predicts the same: True"],
    "select_friedman.py": ["Chosen: ['x0', 'x1', 'x2', 'x3', 'x4']"],
    "select_logistic.py": ["Noise columns kept: 0", "Copies kept: 0"],
    "tpot_digits.py": ["Best pipeline:", "Test accuracy: 0.9"],
    "own_space.py": ["SelectKBest(input_matrix", "With three columns: 0."],
}


@pytest.mark.parametrize("name", sorted({path.name for path in EXAMPLES.glob("*.py")} - {"serve.py"}))
def test_example(name, tmp_path):
    brief = ["--small"] if name.startswith("select") else ["--seconds", str(budget_seconds(6))]
    command = [sys.executable, EXAMPLES / name, *brief]
    output = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert [text for text in EXPECTED[name] if text not in output] == []
