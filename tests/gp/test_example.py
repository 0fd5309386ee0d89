import runpy
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "gp_kernels.py"


def test_added_kernels_help_more_the_further_out_the_points(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path)
    rows = capsys.readouterr().out.splitlines()[1:]
    near, _, far = zip(*(map(float, row.split("|")[3:6]) for row in rows), strict=True)
    assert max(near) < 0.1
    assert far[0] > 2 * far[1] > 4 * far[2]
    assert len(list(tmp_path.glob("*.png"))) == 2
