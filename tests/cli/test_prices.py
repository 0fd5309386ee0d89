import csv
import io

from click.testing import CliRunner
from pandas.testing import assert_frame_equal

from marules.cli import main
from marules.prices import load


def run_prices(*arguments):
    return CliRunner().invoke(main, ["prices", *map(str, arguments)])


def test_bars_go_to_standard_output_and_notes_to_standard_error(tmp_path):
    (tmp_path / "x.csv").write_text("Date,Open,Close,Adj Close\n2024-01-02,9,10,5\n2024-01-03,,,\n")
    result = run_prices(tmp_path / "x.csv")
    assert result.stdout == "symbol,date,open,high,low,close\nx,2024-01-02,4.5,,,5.0\n"
    assert result.stderr == "note: x: Dropped 1 empty row.\n"


def test_the_output_reads_back_exactly(tmp_path):
    (tmp_path / "both.csv").write_text(run_prices("sample:nasdaq", "sample:wti", "--end", "1999-06", "--volume").stdout)
    for name in ("nasdaq", "wti"):
        expected = load(f"sample:{name}", end="1999-06")
        assert_frame_equal(load(tmp_path / "both.csv", symbol=name), expected, check_exact=True)


def test_volume_is_a_column_only_on_request(tmp_path):
    (tmp_path / "x.csv").write_text("Date,Close,Volume\n2024-01-02,10,1200\n")
    assert run_prices(tmp_path / "x.csv").stdout == "symbol,date,open,high,low,close\nx,2024-01-02,,,,10.0\n"
    assert run_prices(tmp_path / "x.csv", "--volume").stdout.endswith("close,volume\nx,2024-01-02,,,,10.0,1200.0\n")


def test_a_symbol_stays_text(tmp_path):
    (tmp_path / "x.csv").write_text('Symbol,Date,Close\n"=A1,\x1b[2J",2024-01-02,10\n')
    result = run_prices(tmp_path / "x.csv")
    assert list(csv.reader(io.StringIO(result.stdout)))[1][0] == "'=A1, [2J"
    assert "\x1b" not in result.stderr


def test_a_bad_source_prints_one_line_and_no_bars():
    result = run_prices("sample:nasdaq", "missing.cvs")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: missing.cvs: no such file")
    assert result.stderr.count("\n") == 1
