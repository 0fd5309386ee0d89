"""The conditions under which an option has an effect. An option whose condition fails is refused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from marules.config import strategy_specs as specs
from marules.config.command import Command
from marules.config.parsers import to_list


@dataclass(frozen=True)
class Invocation:
    """A command with the parsed `values` of its options. An option that is absent has its default."""

    command: Command
    values: Mapping[str, Any]

    @property
    def strategies(self) -> list[Any]:
        """The strategies that the command runs besides the rules. The default stands for all combiners."""
        if self.command.ranks_rules or self.has_weights:
            return []
        if "strategy" in self.values:
            return [specs.remove_label(self.values["strategy"])]
        return [specs.remove_label(item) for item in self.values.get("combiners", [specs.DEFAULT_STRATEGY])]

    @property
    def has_combiner(self) -> bool:
        return any(map(specs.is_combiner, self.strategies))

    @property
    def has_model(self) -> bool:
        """Whether anything is fitted: a combiner, or `gp-trend` as a strategy or among the rules."""
        grids = [grid.lower() for grid in to_list(self.values.get("rules")) if isinstance(grid, str)]
        has_trend_rule = any(specs.TREND_STRATEGY in grid for grid in grids)
        return has_trend_rule or self.has_combiner or any(map(specs.is_trend_forecast, self.strategies))

    @property
    def has_graded_scores(self) -> bool:
        """Whether any strategy has scores other than +1 and -1."""
        return not all(map(specs.is_plain_rule, self.strategies))

    @property
    def has_weights(self) -> bool:
        return "weights" in self.values

    @property
    def is_portfolio(self) -> bool:
        return "portfolio" in self.values or self.has_weights

    @property
    def has_variable_size(self) -> bool:
        """Whether a strategy can ask for any size but 0 and the full one."""
        sizing = self.values.get("sizing")
        if sizing == "volatility" or self.has_own_policy("sizing") or self.has_own_policy("volatility"):
            return True
        if sizing is None:
            return any(map(specs.may_size_itself, self.strategies))
        return sizing != "sign" and self.has_graded_scores

    @property
    def uses_sizing(self) -> bool:
        """Whether `--sizing` has an effect. On scores of ±1, `score` and `share` only make ±100% obey `--max-drift`."""
        if self.has_weights:
            return False
        if self.values.get("sizing") not in ("score", "share") or self.has_graded_scores:
            return True
        if self.values.get("portfolio") == "equal-risk":  # `score` is its default
            return True
        is_unleveraged = self.values.get("leverage", 1) == 1 or self.has_own_policy("leverage")
        # The weight of a lone long position stays at 100%, unless futures or a holding cost leave a cash balance.
        has_cash_balance = self.values.get("futures") or self.has_cost_table
        return is_unleveraged and (self.can_short or self.is_portfolio or has_cash_balance)

    @property
    def uses_sides(self) -> bool:
        """Whether `--sides` has an effect. It applies to the rules of a verdict too, and admits negative weights."""
        if self.values.get("sides") != "long-short" or self.has_weights or self.has_negative_weights("portfolio"):
            return True
        rules = self.values.get("rules")
        has_no_rules = isinstance(rules, str) and rules.lower() == "none"
        trades_rules = self.command.saves_run and not has_no_rules
        return trades_rules or not all(map(specs.is_always_long, self.strategies))

    @property
    def runs_backtest(self) -> bool:
        """False for the audit of a weights function, which only calls that function."""
        return not (self.command is Command.AUDIT and self.has_weights)

    @property
    def uses_equity(self) -> bool:
        """False for an audit in which the equity cannot change a target, because the account cannot be ruined."""
        if self.command is not Command.AUDIT:
            return True
        has_collateral_interest = bool(self.values.get("futures")) and "cash_rate" in self.values  # may be negative
        can_be_ruined = self.is_leveraged or self.can_short or self.has_cost_table or has_collateral_interest
        return self.runs_backtest and (can_be_ruined or self.is_portfolio)  # a portfolio's held weights are audited

    @property
    def has_cost_table(self) -> bool:
        """Whether `--cost` is a table, which may have a holding cost."""
        return not isinstance(self.values.get("cost", 0.0), float)

    @property
    def has_stops(self) -> bool:
        return any(self.values.get(name) for name in ("stop_loss", "trailing_stop", "take_profit"))

    @property
    def is_leveraged(self) -> bool:
        return self.values.get("leverage", 1) > 1 or self.has_own_policy("leverage")

    @property
    def can_drift(self) -> bool:
        """Whether the account trades positions back to their targets. A plain ±100% keeps its units."""
        is_scaled = self.values.get("leverage", 1) != 1 or self.has_own_policy("leverage")
        has_risk_target = self.values.get("portfolio") == "equal-risk" or "portfolio_volatility" in self.values
        is_sized = self.has_variable_size or self.values.get("sizing", "sign") != "sign"
        return (is_scaled or has_risk_target or is_sized) and not self.has_weights

    @property
    def can_borrow_cash(self) -> bool:
        can_exceed_equity = self.is_leveraged or self.is_portfolio or "benchmark" in self.values
        return can_exceed_equity and not self.values.get("futures")

    @property
    def can_short(self) -> bool:
        return self.values.get("sides") == "long-short" or self.has_own_policy("sides")

    def has_negative_weights(self, name: str) -> bool:
        """Whether the option `name` has fixed weights, of which one is negative."""
        weights = self.values.get(name)
        return isinstance(weights, Mapping) and min(weights.values()) < 0

    def has_own_policy(self, key: str) -> bool:
        """Whether any strategy mentions `key` in square brackets, as in `committee[sides=long-short]`."""
        return any(isinstance(spec, str) and key in spec.partition("[")[2].lower() for spec in self.strategies)


@dataclass(frozen=True)
class Requirement:
    """A condition on an invocation. `description` completes the sentence "It applies only ...".

    `remedy` ends the error message for an option whose condition fails.
    """

    description: str
    is_met: Callable[[Invocation], bool]
    remedy: str = "Remove it."


_PORTFOLIO_REMEDY = "Remove it, or allocate with --portfolio equal."


COMBINER = Requirement("to a combiner", lambda call: call.has_combiner)
MODEL = Requirement("to a combiner or gp-trend", lambda call: call.has_model)
GRADED_SCORES = Requirement("to a combiner, gp-trend or a custom signal", lambda call: call.has_graded_scores)
RANDOMNESS = Requirement(
    "to a verdict, an audit or a combiner",
    lambda call: call.command.saves_run or call.command is Command.AUDIT or call.has_combiner,
)
GRID_USE = Requirement(
    "to a combiner, or to the verdict on a strategy",
    lambda call: call.has_combiner or (call.command.saves_run and not call.has_weights),
)
NO_STRATEGY = Requirement("without --strategy and --weights", lambda call: not {"strategy", "weights"} & {*call.values})
SELECTION = Requirement("to --combiners", lambda call: call.has_combiner and NO_STRATEGY.is_met(call))
NO_WEIGHTS = Requirement("without --weights", lambda call: not call.has_weights)
PORTFOLIO = Requirement(
    "with --portfolio or --weights",
    lambda call: call.is_portfolio,
    "Remove it, or add --portfolio equal, which takes a single asset too.",
)
ALLOCATION = Requirement("with --portfolio", lambda call: call.is_portfolio and not call.has_weights, _PORTFOLIO_REMEDY)
REBALANCING = Requirement(
    "with --portfolio, or with fixed weights as --benchmark",
    lambda call: ALLOCATION.is_met(call) or isinstance(call.values.get("benchmark"), Mapping),
    _PORTFOLIO_REMEDY,
)
BACKTEST = Requirement("outside an audit of --weights", lambda call: call.runs_backtest)
EQUITY = Requirement(
    "outside an audit of --weights or of one asset without leverage and shorts", lambda call: call.uses_equity
)
COSTS = Requirement(f"to a combiner, or {EQUITY.description}", lambda call: call.has_combiner or call.uses_equity)
SHORT_POSITIONS = Requirement(
    "with --sides long-short or a negative weight in --benchmark, outside an audit of --weights",
    lambda call: call.runs_backtest and (call.can_short or call.has_negative_weights("benchmark")),
)
BORROWED_CASH = Requirement(
    "with --leverage above 1 or a portfolio, outside an audit of --weights, and not to futures",
    lambda call: call.runs_backtest and call.can_borrow_cash,
)
NEGATIVE_SCORES = Requirement("where a score or a weight can be negative", lambda call: call.uses_sides)
SIZING = Requirement(
    "without --weights. On a plain rule, score and share need an unleveraged position that can drift, such as a short",
    lambda call: call.uses_sizing,
)
VOLATILITY_SIZING = Requirement(
    "with --sizing volatility",
    lambda call: not call.has_weights and (call.values.get("sizing") == "volatility" or call.has_own_policy("sizing")),
)
VARIABLE_SIZE = Requirement(
    "to a strategy whose position size varies, as with cost-aware or --sizing volatility",
    lambda call: call.has_variable_size,
)
DRIFT = Requirement(
    "to a strategy that is sized or leveraged. An audit also needs leverage, shorts, stops or a portfolio",
    lambda call: call.can_drift and (call.uses_equity or call.has_stops),
)
