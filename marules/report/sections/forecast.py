"""The sections of a forecast."""

from marules._internal.text import format_count
from marules.report.assumptions import StudyOptions, describe_sources, describe_span
from marules.report.blocks import Banner, Block, DefinitionList, KeyFigure, Section, arrange_in_columns, drop_missing
from marules.report.charts.forecast import build_coverage_chart, build_fan_chart, build_forecast_error_chart
from marules.report.formats import format_price
from marules.report.tables.forecast import build_calibration_table, build_forecast_table, build_kernel_table
from marules.results.forecast import ForecastSummary


def build_forecast_sections(study: StudyOptions, summary: ForecastSummary) -> list[Section]:
    assumptions = [
        ("Data", f"{describe_sources(study)}; {describe_span(summary)}"),
        ("Model", f"a Gaussian process of log price, fitted to the latest {format_count(summary['window'], 'close')}"),
        ("Kernel", summary["kernel"]["fitted"]),
    ]
    first_page: list[Block] = [_build_banner(summary), build_fan_chart(summary), build_forecast_table(summary)]
    first_page.append(DefinitionList("Assumptions", assumptions))
    calibration: list[Block] = []
    if record := summary["record"]:
        charts = [build_coverage_chart(record["horizons"]), build_forecast_error_chart(record["horizons"])]
        calibration = drop_missing([*arrange_in_columns(charts), build_calibration_table(summary)])
    return [
        Section("", first_page),
        Section("Calibration", calibration),
        Section("Kernel selection", drop_missing([build_kernel_table(summary)])),
    ]


def _build_banner(summary: ForecastSummary) -> Banner:
    last_step, close = summary["forecast"][-1], summary["close"]
    text = (
        f"Between {format_price(last_step['low_95'], close)} and {format_price(last_step['high_95'], close)}: that is"
        f" the 95% interval for {format_count(summary['horizon'], 'bar')} ahead, around {last_step['date']}."
        f" {' '.join(summary['reading'])}"
    )
    median = format_price(last_step["median"], close)
    return Banner(text, "neutral", [KeyFigure("last close", format_price(close)), KeyFigure("median forecast", median)])
