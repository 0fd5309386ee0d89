"""What `marules.forecast` returns."""

import pandas as pd

from marules.api.result import Result
lazy from marules.results.forecast import ForecastSummary


class Forecast(Result):
    """A price forecast and its calibration. It is saved and displayed like any other result."""

    @property
    def table(self) -> pd.DataFrame:
        """By bars ahead: the estimated date, the median price, and both ends of the 50%, 80% and 95% intervals."""
        table = pd.DataFrame(self._summary["forecast"]).set_index("bars_ahead")
        return table.assign(date=pd.to_datetime(table["date"]))

    @property
    def record(self) -> pd.DataFrame:
        """By bars ahead: the out-of-sample coverage of each interval, and the error beside that of "no change"."""
        calibration = self._summary["record"]
        return pd.DataFrame(calibration["horizons"]).set_index("bars_ahead") if calibration else pd.DataFrame()

    @property
    def kernels(self) -> pd.DataFrame:
        """Each kernel that was tried, with its fitted hyperparameters and its likelihood; the first one was used."""
        return pd.DataFrame(self._summary["candidates"]).set_index("name")

    @property
    def _summary(self) -> ForecastSummary:
        return self.run.assets[0].summary
