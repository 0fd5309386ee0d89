"""Prediction error estimates, data-snooping tests, the verdict and the look-ahead audit."""

lazy from marules.validation.custom_signals import add_delayed_result, audit_verdict
lazy from marules.validation.deep_trials import DeepTrials
lazy from marules.validation.holdout import Holdout, find_holdout_start
lazy from marules.validation.judgement import judge
lazy from marules.validation.lookahead import Audit, audit
lazy from marules.validation.prediction_error.estimates import ErrorEstimates, estimate_error
lazy from marules.validation.significance.confidence_intervals import intervals
lazy from marules.validation.significance.correlation import effective_trials
lazy from marules.validation.significance.data_snooping import confidence_set, reality_check, spa, stepm
lazy from marules.validation.significance.deflation import DeflatedSharpe, deflated_sharpe
lazy from marules.validation.significance.direction import pesaran_timmermann
lazy from marules.validation.significance.overfitting import overfitting_probability
lazy from marules.validation.trials import Trials
lazy from marules.validation.verdict import Verdict

__all__ = [
    "Audit",
    "DeepTrials",
    "DeflatedSharpe",
    "ErrorEstimates",
    "Holdout",
    "Trials",
    "Verdict",
    "add_delayed_result",
    "audit",
    "audit_verdict",
    "confidence_set",
    "deflated_sharpe",
    "effective_trials",
    "estimate_error",
    "find_holdout_start",
    "intervals",
    "judge",
    "overfitting_probability",
    "pesaran_timmermann",
    "reality_check",
    "spa",
    "stepm",
]
