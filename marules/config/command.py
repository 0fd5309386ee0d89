"""The commands, and the properties in which they differ."""

from enum import StrEnum, auto


class Command(StrEnum):
    """A command of the CLI. Its value is the name that users type and that `result.json` stores."""

    COMPARE = auto()
    BACKTEST = auto()
    SWEEP = auto()
    VALIDATE = auto()
    AUDIT = auto()
    EVALUATE = auto()
    FORECAST = auto()
    SIGNAL = auto()
    ORDERS = auto()
    FETCH = auto()
    PRICES = auto()
    RUNS = auto()
    REPORT = auto()

    @property
    def runs_one_strategy(self) -> bool:
        """Whether the command runs `--strategy`, which is scored from the end of its own warm-up."""
        return self in (Command.BACKTEST, Command.AUDIT, Command.SIGNAL, Command.ORDERS)

    @property
    def runs_combiners(self) -> bool:
        """Whether the command runs every strategy of `--combiners`."""
        return self in (Command.COMPARE, Command.VALIDATE)

    @property
    def ranks_rules(self) -> bool:
        """Whether the leaderboard has a row for every rule of the grid."""
        return self is Command.SWEEP

    @property
    def runs_all_tests(self) -> bool:
        """Whether the result includes every data-snooping test."""
        return self in (Command.VALIDATE, Command.EVALUATE)

    @property
    def runs_study(self) -> bool:
        """Whether the command trades strategies on prices, as a `Study` describes."""
        return self.runs_one_strategy or self.runs_combiners or self.ranks_rules

    @property
    def saves_run(self) -> bool:
        """Whether the command writes a run directory."""
        return self.runs_combiners or self in (Command.BACKTEST, Command.SWEEP, Command.EVALUATE, Command.FORECAST)
