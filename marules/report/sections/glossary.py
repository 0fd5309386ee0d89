"""The definitions of the terms that a report uses."""

from typing import Any

from marules.config.command import Command
from marules.report.asset_view import AssetView, get_subject
from marules.report.blocks import DefinitionList, Section
from marules.results import Run

_BAR = {"Bar": "One period of prices, such as a day."}
_BUY_AND_HOLD = {
    "Buy-and-hold": "Buying at the start and selling at the end, on the same bars and at the strategies' costs."
}
_RULES = {
    "Rule": (
        "sma(10,90,band=0.002) buys when the 10-bar simple moving average rises 0.2% above the 90-bar one, and sells"
        " when it falls 0.2% below."
    ),
    "Hit rate": "The share of bars whose direction was predicted correctly.",
}
_VERDICT = {
    "CAGR": "The compound annual growth rate. It needs a year of bars.",
    "Sharpe ratio": "Yearly return above cash per unit of volatility. It is n/a for a strategy that took no risk.",
    "Drawdown": "The fall from the highest equity so far; in a table, the maximum drawdown.",
    "Trial": "A strategy that was tried, which the verdict counts. The more trials, the luckier the best looks.",
    "p-value": (
        "How often luck alone would give the best of this many trials so large a lead in Sharpe ratio (Hansen's test of"
        " superior predictive ability). It is the larger of two: against the benchmark, and against cash."
    ),
}
_ALPHA_TEST = {
    "p-value of alpha": (
        "The same test on the return that neither the benchmark nor a volatility-scaled benchmark explains, so this"
        " alpha can differ from the one under Metrics. It asks whether a strategy is worth adding to the benchmark,"
        " rather than whether it should replace it."
    )
}
_HOLDOUT = {"Holdout": "The later bars, which played no part in selecting the strategy, and so test it out-of-sample."}
_RISK_METRICS = {
    "Sortino, Calmar": "Return per unit of downside deviation, and CAGR per unit of maximum drawdown.",
    "VaR, CVaR": "Value at risk: the return that only 1 bar in 20 fell below. CVaR is the mean of those bars.",
    "Alpha, beta": "Beta is the sensitivity to the benchmark's returns; alpha is the yearly return beyond that.",
}
_TRADING_METRICS = {
    "Exposure, turnover": "The mean share of equity in the market, and how many times a year the equity is traded.",
    "Break-even cost": "The transaction cost per side at which the strategy ends with the benchmark's equity.",
}
_ASSET_METRICS = {
    "Profit factor": "The profit of the winning trades, divided by the loss of the losing trades.",
    "Ideal profit ratio": "The log return, as a share of what perfect foresight would have made.",
}
_COMBINERS = {
    "Combiner": "A model that turns all the rules' signals into one prediction, refitted over time on past bars only.",
    "Apparent, bootstrap": "The in-sample error, and that error with a bootstrap bias correction.",
    "E0, CV": "The error on rows left out of the fit: at random (E0), or a fifth at a time (cross-validation).",
    "E632, .632+": "Blends of the apparent error and E0; .632+ moves toward E0 the more the model overfits.",
    "Forward": "The walk-forward error: that of the predictions really made, each before its outcome was known.",
}
_TESTS = {
    "SPA, Reality Check": "Two data-snooping tests of whether the best trial's lead is luck. The verdict uses SPA.",
    "StepM": "Names each trial whose lead is significant with all the trials counted.",
    "Confidence set": "The trials that cannot be distinguished from the best.",
    "Deflated Sharpe ratio": "The probability that the best Sharpe ratio exceeds that of this many lucky trials.",
    "Backtest overfitting": "How often the best trial on half of the history is below the median on the other half.",
}
_DIRECTION_TEST = {"Pesaran-Timmermann": "Tests whether a hit rate exceeds that of random predictions in the same mix."}
_FORECAST = {
    "Median": "The price that the model takes to be as likely too high as too low.",
    "Interval": "A range that should hold the price that often: the 95% interval 19 times in 20.",
    "Calibration": "The same forecast made at each earlier close, from the prices known then, against what followed.",
    "Coverage": "The share of those outcomes that fell inside the interval.",
    "No change": "The forecast that the price stays where it is. It is hard to beat.",
    "Kernel": "What the model assumes of the path: wiener is a random walk, linear a drift, white noise on each close.",
}


def build_glossary(run: Run[Any]) -> Section:
    terms = _BAR | (_FORECAST if Command(run.command) is Command.FORECAST else _select_terms(run))
    return Section("Glossary", [DefinitionList("", list(terms.items()))])


def _select_terms(run: Run) -> dict[str, str]:
    view, verdict = AssetView(run.metadata, run.portfolio or run.assets[0]), run.metadata["verdict"]
    is_study = view.command.runs_study
    has_metrics = get_subject(run) is not None
    tests = view.tests
    groups = (
        (_BUY_AND_HOLD, "label" not in view.summary["benchmark"] and run.portfolio is None),
        (_RULES, is_study and run.portfolio is None),
        (_VERDICT, True),
        (_ALPHA_TEST, verdict.get("alpha_p_value") is not None),
        (_HOLDOUT, verdict.get("holdout")),
        (_RISK_METRICS, has_metrics),
        (_TRADING_METRICS, has_metrics and is_study),
        (_ASSET_METRICS, has_metrics and "profit_factor" in view.summary["strategies"][0]),
        (_COMBINERS, any("errors" in entry for entry in view.summary["strategies"])),
        (_TESTS, tests),
        (_DIRECTION_TEST, tests and tests["direction"]),
    )
    return {term: definition for group, is_used in groups if is_used for term, definition in group.items()}
