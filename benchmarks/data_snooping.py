"""The data-snooping tests beside arch's, on the 704 rules of the paper grid and all of nya.csv.

A trial is a rule's long-or-flat return less the index's, before costs. Both sides take the same table and draw 1,000
stationary resamples with a mean block of 20 bars. arch's work is the same for each resample, so its SPA and StepM are
timed on 1 and on 11 resamples and its Reality Check on 1 and 101, and the two times are extrapolated linearly to 1,000.
Its confidence set holds resamples x trials x trials floats, and is timed in full on every sixth rule. The results are
compared first, on every 44th rule, for which arch can run all 1,000 resamples.
"""

from functools import partial

import numpy as np
from arch.bootstrap import MCS, SPA, StepM

from benchmarks.timing import find_data_path, make_argument_parser, measure_best_time, print_comparison
from marules import prices, rules
from marules.validation import confidence_set, reality_check, spa, stepm

RESAMPLE_COUNT = 1000
BLOCK_LENGTH = 20


def compute_excess_returns(path):
    bars = prices.load(path)
    signals = rules.signals(bars, "paper")
    next_returns = bars.close.pct_change().shift(-1)[signals.index]
    return np.ascontiguousarray((signals.to_numpy() < 0) * -next_returns.to_numpy()[:, None])[:-1]


def run_arch_test(test_class, excess, resample_count=RESAMPLE_COUNT, **options):
    arguments = (-excess, 0.05) if test_class is MCS else (np.zeros(len(excess)), -excess)
    test = test_class(*arguments, block_size=BLOCK_LENGTH, reps=resample_count, seed=0, **options)
    test.compute()
    return test


def check_agreement(excess):
    """The difference of two p-values from 1,000 resamples each has a standard error of up to 0.022."""
    pairs = {
        "SPA": (spa(excess, block=BLOCK_LENGTH).p_value, run_arch_test(SPA, excess).pvalues["consistent"]),
        "Reality Check": (
            reality_check(excess, block=BLOCK_LENGTH).p_value,
            run_arch_test(SPA, excess, studentize=False).pvalues.upper,
        ),
        "confidence set": (
            confidence_set(excess, block=BLOCK_LENGTH).p_values,
            run_arch_test(MCS, excess).pvalues.Pvalue.sort_index(),
        ),
    }
    for name, (p_values, arch_p_values) in pairs.items():
        assert np.allclose(p_values, arch_p_values, rtol=0, atol=0.06), (name, p_values, arch_p_values)
        print(f"{name}: minimum p-value {np.min(p_values):.3f}, and {np.min(arch_p_values):.3f} from arch")
    known_means = np.resize([0.07, 0, -0.01, 0], excess.shape[1]) * excess.std(axis=0)
    shifted = excess - excess.mean(axis=0) + known_means
    assert stepm(shifted, block=BLOCK_LENGTH).selected == run_arch_test(StepM, shifted).superior_models != []


def extrapolate_arch_time(test_class, excess, extra_resamples, **options):
    short_time, long_time = (
        measure_best_time(partial(run_arch_test, test_class, excess, count, **options), 1, warm_up=False)
        for count in (1, 1 + extra_resamples)
    )
    return short_time + (long_time - short_time) * (RESAMPLE_COUNT - 1) / extra_resamples


def main():
    path = find_data_path(make_argument_parser(__doc__).parse_args().data, "markets/nya.csv")
    if path is None:
        return
    excess = compute_excess_returns(path)
    check_agreement(excess[:, ::44])
    bar_count, rule_count = excess.shape
    for name, test, arch_seconds in [
        ("SPA", spa, extrapolate_arch_time(SPA, excess, 10)),
        ("Reality Check", reality_check, extrapolate_arch_time(SPA, excess, 100, studentize=False)),
        ("StepM", stepm, extrapolate_arch_time(StepM, excess, 10)),
    ]:
        seconds = measure_best_time(partial(test, excess, block=BLOCK_LENGTH), 3)
        print_comparison(f"{name}, {rule_count} rules, {bar_count:,} bars", seconds, "arch, extrapolated", arch_seconds)
    subset = np.ascontiguousarray(excess[:, ::6])
    seconds = measure_best_time(partial(confidence_set, subset, block=BLOCK_LENGTH), 3)
    arch_seconds = measure_best_time(partial(run_arch_test, MCS, subset), 1, warm_up=False)
    print_comparison(f"Confidence set, {subset.shape[1]} rules, {bar_count:,} bars", seconds, "arch", arch_seconds)


if __name__ == "__main__":
    main()
