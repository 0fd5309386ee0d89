"""The option table. It generates the CLI's options, the keys of study files, the Python keywords and their reference.

After a change, run `python -m marules.config.reference` to rewrite `keywords.py` and `docs/options.md`.
"""

from functools import cache
from typing import Any

from marules._internal.limits import MAX_ASSETS, MAX_BARS
from marules.config import requirements as needs
from marules.config import value_types as types
from marules.config.command import Command
from marules.config.option import Interface, Option
from marules.config.strategy_specs import DEFAULT_STRATEGY

DEFAULT_SOURCE = "sample:nasdaq"
DEFAULT_RUNS_DIRECTORY = "reports"

_STUDY = frozenset(command for command in Command if command.runs_study)
_SAVING = frozenset(command for command in Command if command.saves_run)
_SAVED_STUDY = _STUDY & _SAVING
_ONE_STRATEGY = frozenset(command for command in Command if command.runs_one_strategy)
_COMBINING = frozenset(command for command in Command if command.runs_combiners) | {Command.AUDIT}
_READING = _STUDY | {Command.FORECAST, Command.PRICES}
_TRADING = _STUDY - {Command.AUDIT}  # an audit tests targets before allocation, in this process
_JUDGING = _SAVED_STUDY | {Command.EVALUATE}
_PARSING = _READING | {Command.EVALUATE}
_DOWNLOADING = _READING | {Command.FETCH}

_NOT_IN_FILES = Interface.COMMAND_LINE | Interface.PYTHON
_NOT_IN_PYTHON = Interface.COMMAND_LINE | Interface.STUDY_FILE

_DATES = types.make_reader_type("DATE", "DateLike | Sequence[DateLike]", is_repeatable=True)
_BAR_COUNT = types.make_integer_type("BARS", 1, MAX_BARS)

# fmt: off
SECTIONS: frozendict[str, tuple[Option, ...]] = frozendict({
    "Strategies": (
        Option("sources", types.SOURCES, (DEFAULT_SOURCE,), _STUDY | _SAVING,
               "Files, directories, Yahoo symbols or sample:NAME. Elsewhere they are the positional arguments.",
               interfaces=Interface.STUDY_FILE),
        Option("strategy", types.STRATEGY, None, _ONE_STRATEGY,
               "A rule such as 'sma(50,200)', a combiner, gp-trend, always-long or a study file."
               " 'NAME=STRATEGY' gives it a display name.",
               default_text=DEFAULT_STRATEGY, requirement=needs.NO_WEIGHTS),
        Option("combiners", types.STRATEGIES, None, _COMBINING,
               "The combiners, or any other strategies, to run, such as 'forest(trees=200),Vote=committee'.",
               default_text="all", requirement=needs.NO_STRATEGY),
        Option("rules", types.RULES, "paper", _STUDY,
               "The grid that is swept, combined and counted by the verdict: paper (704 rules), stw (2,049), trend,"
               " none, or a grid such as 'ema(5:50:5,200)'.", requirement=needs.GRID_USE),
        Option("study", types.FILE, None, _STUDY,
               "A TOML file of options, which the other options override.",
               interfaces=_NOT_IN_FILES, affects_result=False),
        Option("trust_study", types.FLAG, False, _STUDY,
               "Let the study file import a module or name a scheduler. Either can run any code.",
               interfaces=_NOT_IN_FILES, affects_result=False),
    ),
    "Evaluation": (
        Option("start", types.START_DATE, None, _STUDY | _JUDGING,
               "The first scored bar. Earlier bars are still used for warm-up and training.",
               requirement=needs.BACKTEST),
        Option("benchmark", types.BENCHMARK, None, _JUDGING,
               "What to beat: a source, or fixed weights such as SPY=60%,IEF=40%.",
               default_text="buy-and-hold; cash in evaluate", accepts_none=True),
        Option("holdout", types.HOLDOUT, None, _JUDGING,
               "Select the winner on the bars before this date, or before the last 5y or 18mo; test it on the rest.",
               accepts_none=True),
        Option("periods", types.PERIODS, (), _JUDGING,
               "Sub-periods to report as well, such as 2001..2009,2010-06..2018."),
        Option("unit", types.make_choice_type("fractions", "percent", "prices"), None, {Command.EVALUATE},
               "What the numbers in the table are.", default_text="detected, unless ambiguous"),
        Option("cuts", types.make_integer_type("N", 1, 1000), 8, {Command.AUDIT},
               "The number of bars at which later prices are removed or changed.",
               interfaces=_NOT_IN_FILES, affects_result=False),
        Option("seed", types.make_integer_type("N", 0, 2**32 - 1), 0, _STUDY | _JUDGING,
               "The random seed. The same data, study and seed give the same bytes.", requirement=needs.RANDOMNESS),
    ),
    "Training": (
        Option("training", types.make_choice_type("pooled", "per-asset"), "per-asset", _STUDY - {Command.SWEEP},
               "Fit one model to the rows of all assets, or one to each asset.",
               default_text="pooled with --portfolio, else per-asset", requirement=needs.COMBINER),
        Option("window", types.make_bar_count_type("all", 20), 1000, _STUDY,
               "The number of latest bars that a model trains on; all is an expanding window.",
               default_text="1000; all if pooled", requirement=needs.MODEL),
        Option("refit", types.make_bar_count_type("yearly", 1), 21, _STUDY,
               "The number of bars between refits, counted from the first decision.",
               default_text="21; yearly if pooled", requirement=needs.MODEL),
        Option("horizon", _BAR_COUNT, 1, _STUDY,
               "Train on returns over this many bars. Every split is purged to match.", requirement=needs.MODEL),
        Option("select", types.make_choice_type("e0", "e632", "cv", "walk-forward"), None, _COMBINING,
               "Add a strategy that follows the combiner with the lowest error estimate on past rows.",
               requirement=needs.SELECTION),
    ),
    "Forecast": (
        Option("horizon", types.make_integer_type("BARS", 1, 1000), 20, {Command.FORECAST},
               "The number of bars to forecast."),
        Option("kernel", types.make_text_type("KERNEL"), "wiener+linear+white", {Command.FORECAST},
               "Sums and products of wiener, linear, white, rbf, matern, periodic and rational-quadratic; or auto."),
        Option("window", types.make_integer_type("BARS", 10, MAX_BARS), 1000, {Command.FORECAST},
               "The maximum number of closes that a fit uses."),
    ),
    "Costs and fills": (
        Option("fill", types.make_choice_type("next-open", "close", "next-close"), "next-open", _STUDY,
               "The price at which a target is traded.", requirement=needs.BACKTEST),
        Option("cost", types.COST, 0.001, _STUDY,
               "The transaction cost per side, or a file with the columns symbol, cost and optionally holding_cost.",
               requirement=needs.COSTS),
        Option("slippage", types.SLIPPAGE, 0.0, _STUDY,
               "The slippage per side.", requirement=needs.COSTS),
        Option("cash_rate", types.CASH_RATE, 0.0, _STUDY | _JUDGING,
               "Interest on cash: a yearly rate such as 4%, a file of rates in percent, or ^IRX.",
               requirement=needs.EQUITY),
        Option("borrow_rate", types.YEARLY_RATE, 0.0, _STUDY,
               "The yearly fee on a short position.", requirement=needs.SHORT_POSITIONS),
        Option("margin_rate", types.YEARLY_RATE, 0.02, _STUDY,
               "Yearly interest on borrowed cash, above the cash rate.", requirement=needs.BORROWED_CASH),
        Option("futures", types.FLAG, False, _STUDY,
               "The prices are excess-return indices: a position uses no cash and pays no margin interest.",
               requirement=needs.EQUITY),
        Option("stop_loss", types.FRACTION, 0.0, _STUDY,
               "Exit when the price has moved this far against the entry price.", default_text="none",
               requirement=needs.BACKTEST, accepts_none=True),
        Option("trailing_stop", types.FRACTION, 0.0, _STUDY,
               "Exit when the price is this far from its best since the entry.", default_text="none",
               requirement=needs.BACKTEST, accepts_none=True),
        Option("take_profit", types.make_percentage_type("FRACTION", limit=100.0), 0.0, _STUDY,
               "Exit when the price has moved this far in favour of the position.", default_text="none",
               requirement=needs.BACKTEST, accepts_none=True),
    ),
    "Position sizing": (
        Option("sides", types.make_choice_type("long", "long-short"), "long", _STUDY,
               "Whether a negative score means cash or a short position.", requirement=needs.NEGATIVE_SCORES),
        Option("filter", types.make_number_type("PERCENTILE", 0, 100), 0.0, _STUDY - {Command.SWEEP},
               "Ignore a score that is weaker than this percentile of the last 100 scores.",
               requirement=needs.GRADED_SCORES),
        Option("dead_zone", types.FRACTION, 0.0, _STUDY - {Command.SWEEP},
               "Keep the side until the score is this far beyond 0.", requirement=needs.GRADED_SCORES),
        Option("sizing", types.make_choice_type("sign", "score", "share", "volatility"), None, _STUDY,
               "How a score becomes a position size.",
               default_text="the strategy's own; score with equal-risk", requirement=needs.SIZING),
        Option("target_volatility", types.VOLATILITY, 0.1, _STUDY,
               "Size each position to this yearly volatility. Giving it makes volatility the default sizing.",
               requirement=needs.VOLATILITY_SIZING),
        Option("leverage", types.make_number_type("MULTIPLE", 0.01, 10), 1.0, _STUDY,
               "The size of a full position, as a multiple of equity. In a portfolio it limits the gross exposure."),
        Option("min_trade", types.FRACTION, 0.1, _STUDY,
               "Skip changes of size below this fraction of equity.",
               default_text="10%", requirement=needs.VARIABLE_SIZE),
        Option("max_drift", types.make_percentage_type("FRACTION", limit=100.0), 0.1, _STUDY,
               "Trade a position back to its target when it has drifted by this fraction of the target.",
               requirement=needs.DRIFT),
    ),
    "Portfolio": (
        Option("portfolio", types.make_allocation_type("equal", "inverse-volatility", "equal-risk"), None, _STUDY,
               "Trade the assets from one account: equal, inverse-volatility, equal-risk, or fixed weights such as"
               " SPY=60%,IEF=40%.", requirement=needs.NO_WEIGHTS, accepts_none=True),
        Option("weights", types.TARGET_WEIGHTS, None, _ONE_STRATEGY,
               "Trade your own target weights: a table with a row per rebalancing and a column per symbol."),
        Option("rebalance", types.make_choice_type("daily", "weekly", "monthly", "quarterly", "yearly", "never"),
               "monthly", _STUDY, "How often ranks and allocations are updated.",
               default_text="monthly; daily with equal-risk or --portfolio-volatility", requirement=needs.REBALANCING),
        Option("top", types.make_integer_type("N", 1, MAX_ASSETS), None, _STUDY,
               "Hold only the N assets with the strongest signals.", requirement=needs.ALLOCATION, accepts_none=True),
        Option("safe_asset", types.SOURCE, None, _STUDY,
               "The asset that holds the unallocated equity.", default_text="cash", requirement=needs.PORTFOLIO,
               accepts_none=True),
        Option("portfolio_volatility", types.VOLATILITY, None, _STUDY,
               "Scale all weights so that the portfolio has this yearly volatility.", requirement=needs.ALLOCATION,
               accepts_none=True),
    ),
    "Orders": (
        Option("capital", types.make_number_type("AMOUNT", 0.01, 1e15), None, {Command.ORDERS},
               "The value of the whole account, holdings included. Required.", affects_result=False),
        Option("holdings", types.HOLDINGS, None, {Command.ORDERS},
               "A file with the columns symbol and quantity.", default_text="none", affects_result=False),
        Option("fractional", types.FLAG, False, {Command.ORDERS},
               "Allow fractional quantities.", affects_result=False),
        Option("min_order", types.make_percentage_type("FRACTION"), 0.001, {Command.ORDERS},
               "Skip orders below this fraction of the capital.", affects_result=False),
    ),
    "Prices": (
        Option("data_start", types.make_reader_type("DATE", "DateLike"), None, _DOWNLOADING,
               "Drop earlier bars before any check or calculation."),
        Option("end", types.make_reader_type("DATE", "DateLike"), None, _DOWNLOADING | _PARSING,
               "The last bar, inclusive."),
        Option("interval", types.make_reader_type("INTERVAL"), None, _DOWNLOADING,
               "The bar interval, such as 1d, 1wk, 1mo, 1h or 5m. Finer bars are resampled to it.",
               default_text="the source's; 1d from Yahoo"),
        Option("offline", types.FLAG, False, _DOWNLOADING | _PARSING,
               "Use the price cache, and never download.", affects_result=False),
        Option("refresh", types.FLAG, False, _DOWNLOADING | _PARSING,
               "Download even if the price cache is fresh.", affects_result=False),
        Option("date_column", types.make_reader_type("NAME", "str | int"), None, _PARSING,
               "The column of dates, by name or number."),
        Option("price_column", types.make_reader_type("NAME", "str | int"), None, _READING,
               "The column of prices, by name or number."),
        Option("date_format", types.make_reader_type("FORMAT"), None, _PARSING,
               "The format of the dates, such as %d/%m/%Y."),
        Option("decimal", types.make_reader_type("MARK"), None, _PARSING,
               "The decimal mark: '.' or ','."),
        Option("encoding", types.make_reader_type("NAME"), None, _PARSING,
               "The text encoding of a file, such as cp1252 or shift_jis.", default_text="detected"),
        Option("symbol", types.make_reader_type("NAME"), None, _READING,
               "The one symbol to read from a file of several."),
        Option("split", types.make_reader_type("DATE:RATIO", "str | Sequence[str]", is_repeatable=True), (), _READING,
               "Adjust for a split, such as 2020-08-31:4. May be repeated."),
        Option("trust_date", _DATES, (), _READING,
               "Accept the suspicious move on this date as real. May be repeated."),
        Option("drop_date", _DATES, (), _READING,
               "Drop the bad bar on this date. May be repeated."),
        Option("trust_prices", types.FLAG, False, _READING,
               "Accept every suspicious move as real."),
    ),
    "Output": (
        Option("title", types.make_text_type("TEXT"), None, _JUDGING,
               "The title of the report."),
        Option("out", types.DIRECTORY, None, _SAVING,
               "The run directory.", default_text="reports/NAME-HASH", affects_result=False),
        Option("to", types.DIRECTORY, None, {Command.FETCH},
               "Also write each history to DIR/SYMBOL.csv.", interfaces=Interface.COMMAND_LINE, affects_result=False),
        Option("volume", types.FLAG, False, {Command.PRICES},
               "Add a volume column.", interfaces=Interface.COMMAND_LINE, affects_result=False),
        Option("json", types.FLAG, False, _STUDY | _SAVING | {Command.RUNS},
               "Print JSON, and nothing else, on standard output.", interfaces=_NOT_IN_PYTHON, affects_result=False),
        Option("csv", types.FLAG, False, {Command.ORDERS},
               "Print CSV, and nothing else, on standard output.", interfaces=_NOT_IN_PYTHON, affects_result=False),
        Option("pdf", types.FLAG, False, _SAVING,
               "Also write report.pdf.", affects_result=False),
        Option("no_report", types.FLAG, False, _SAVING,
               "Do not write report.html.", affects_result=False),
    ),
    "Parallelism": (
        Option("jobs", types.make_integer_type("N", 1, 1024), None, _STUDY,
               "The number of cores to use.", default_text="all", affects_result=False),
        Option("scheduler", types.make_text_type("ADDRESS"), None, _TRADING,
               "Run the assets on the Dask cluster at this address.", affects_result=False),
        Option("checkpoint", types.DIRECTORY, None, _SAVED_STUDY,
               "Keep each finished asset in this directory, so that an interrupted run can resume.",
               interfaces=Interface.PYTHON, affects_result=False),
    ),
})
# fmt: on

OPTIONS = tuple(option for section in SECTIONS.values() for option in section)


@cache
def get_options(command: Command, interface: Interface = Interface.ALL) -> frozendict[str, Option]:
    """Return by name the options that `command` accepts through any of the interfaces in `interface`."""
    return frozendict(
        {option.name: option for option in OPTIONS if command in option.commands and option.interfaces & interface}
    )


def get_defaults(command: Command) -> dict[str, Any]:
    """Return the default of each option of `command`."""
    return {name: option.default for name, option in get_options(command).items()}


@cache
def get_study_options() -> frozendict[str, Option]:
    """Return by name the options of all commands that run a study."""
    return frozendict({option.name: option for option in OPTIONS if option.commands & _STUDY})
