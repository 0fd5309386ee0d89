"""The text of a verdict: the test of the Sharpe ratio, the alpha test, then any qualifications."""

from marules.validation import schema
from marules.validation.schema import SIGNIFICANCE_LEVEL, HoldoutDict, VerdictFields, is_against_cash


def describe_verdict(verdict: VerdictFields) -> str:
    """Return the sentences of `verdict`. The text before the first colon is its headline."""
    if verdict["outcome"] == schema.OUTCOME_LOOK_AHEAD:
        finding = f"Failed the audit: no verdict can pass on a signal that may use look-ahead. {verdict.get('audit')}"
        return " ".join([finding, *verdict.get("notes", [])])
    holdout = verdict.get("holdout")
    if verdict["assets"]:
        finding = _describe_many_assets(verdict)
    elif holdout:
        finding = _describe_holdout(verdict, holdout)
    else:
        finding = _describe_one_asset(verdict)
    sentences = [
        finding,
        _describe_alpha(verdict),
        _describe_power(verdict),
        _describe_loss(verdict),
        _describe_best_combiner(verdict),
        _describe_delay(verdict),
        _describe_exclusions(verdict),
        *verdict.get("notes", []),
    ]
    if verdict["beats_benchmark"]:
        sentences.append("The future may still differ.")
    return " ".join(filter(None, sentences))


def count_p_value_decimals(p_value: float) -> int:
    """Return 3, or as many more decimals as keep a passing `p_value` from being rounded up to the level."""
    decimal_count = 3
    while p_value < SIGNIFICANCE_LEVEL <= round(p_value, decimal_count):
        decimal_count += 1
    return decimal_count


def _describe_one_asset(verdict: VerdictFields) -> str:
    outcome = verdict["outcome"]
    focus = verdict["focus"]
    trial_count = verdict["trials"]
    name = focus or verdict["winner"]
    tried = _format_trial_count(verdict)
    span = f"{verdict['years']:.1f} years"
    if outcome == schema.OUTCOME_TOO_SHORT:
        leader = f", and {name} did best" if name and trial_count > 1 and not focus else ""
        return (
            f"Too short to tell: {tried} {'was' if trial_count == 1 else 'were'} tried over"
            f" {_format_days(verdict['years'])}{leader}. It takes at least a year, and usually many, to tell skill"
            " from luck."
        )
    if outcome == schema.OUTCOME_RUINED:
        subject = focus or ("the one strategy tried" if trial_count == 1 else "every strategy that traded")
        return f"Ruined: {subject} lost all its equity, so there is no Sharpe ratio to test."
    if outcome == schema.OUTCOME_CASH_WON:
        others = f"any of the {tried} tried" if trial_count > 1 else name or "the one strategy tried"
        if is_against_cash(verdict):
            subject = f"none of the {tried} tried earned" if trial_count > 1 else f"{others} earned no"
        else:
            subject = f"neither {_get_benchmark_name(verdict)} nor {others} earned"
        return f"Cash beat everything: over {span}, {subject} more than cash."
    if outcome == schema.OUTCOME_NO_TRADES:
        subject = f"{focus} never took" if focus else f"of {tried} tried, none ever took"
        return f"Nothing to test: over {span}, {subject} any risk."

    sharpes = _format_sharpes(verdict)
    if verdict.get("runs", 1) > 1:
        result = f"of {tried}, the strongest case is {name} ({verdict['symbol']}), with {sharpes} over {span}"
        adjustment = f"counting all {trial_count:,}"
    elif trial_count == 1:
        result = f"over {span}, {name} had {sharpes}"
        adjustment = "if it was chosen before seeing these prices"
    elif focus:
        result = f"over the {span} that it shares with the other strategies, {name} had {sharpes}"
        adjustment = f"counting all {tried} that it could have been picked from"
    else:
        rank = "stood out" if verdict["beats_benchmark"] else "did best"
        result = f"of {tried} tried over {span}, {name} {rank}, with {sharpes}"
        adjustment = f"counting all {trial_count:,}"
    return _describe_test(verdict, result, adjustment)


def _describe_holdout(verdict: VerdictFields, holdout: HoldoutDict) -> str:
    name = holdout["selected"]
    if verdict["outcome"] == schema.OUTCOME_RUINED and holdout["total_return"] is None:
        return f"Ruined: {name} lost all its equity before the holdout, so there is no Sharpe ratio to test."
    period = f"from {holdout['start']}" if holdout["start"] else f"of the last {holdout['bars']:,} bars"
    if holdout["selection_sharpe"] is None:
        selection = f"{name} had no Sharpe ratio before the holdout"
        adjustment = "if it was chosen without seeing the holdout"
    elif verdict["focus"] or holdout["of"] == 1:
        selection = f"{name} had a Sharpe ratio of {_format_sharpe(holdout['selection_sharpe'])} before the holdout"
        adjustment = "if it was chosen without seeing the holdout"
    else:
        selection = (
            f"of {holdout['of']:,} strategies, {name} did best in the {holdout['selection_years']:.1f} years before the"
            f" holdout, with a Sharpe ratio of {_format_sharpe(holdout['selection_sharpe'])}"
        )
        adjustment = "tested as a single trial"
    if verdict.get("runs", 1) > 1:
        adjustment = f"counting all {_format_trial_count(verdict)}"
    result = f"{selection}; out of sample, in the holdout {period}, it"
    if holdout["of"] > 1:
        result += f" ranked {holdout['rank']:,} of {holdout['of']:,} and"
    match verdict["outcome"]:
        case schema.OUTCOME_TOO_SHORT:
            return f"Too short to tell: {result} had only {_format_days(verdict['years'])}. A test needs a year."
        case schema.OUTCOME_RUINED:
            return f"Ruined: {result} lost all its equity."
        case schema.OUTCOME_NO_TRADES:
            return f"Nothing to test: {result} never took any risk."
        case schema.OUTCOME_CASH_WON:
            return f"Cash won: {result} earned no more than cash."
    return _describe_test(verdict, f"{result} had {_format_sharpes(verdict)}", adjustment)


def _describe_test(verdict: VerdictFields, result: str, adjustment: str) -> str:
    """Join the headline, the `result` of the judged trial, and its p-value after the multiple-testing `adjustment`."""
    benchmark = _get_benchmark_name(verdict)
    if verdict["outcome"] == schema.OUTCOME_BENCHMARK_WON:
        is_single = verdict["focus"] or verdict.get("holdout")
        return f"{'Did not beat' if is_single else 'Nothing beat'} {benchmark}: {result}."
    result += _describe_fading(verdict)
    chance = _format_chance(verdict["p_value"])
    if verdict["beats_benchmark"]:
        return f"{_format_passing_headline(verdict)}: {result}; {adjustment}, luck alone does that well {chance}."
    if verdict["sharpe"] is not None and verdict["sharpe"] <= 0:
        return f"Not shown to beat {benchmark}: {result}; it only lost less, and cash did better."
    qualifier = " against cash" if verdict["against"] == "cash" and not is_against_cash(verdict) else ""
    return f"Could be luck: {result}; {adjustment}, luck alone does that well{qualifier} {chance}."


def _describe_many_assets(verdict: VerdictFields) -> str:
    p_values = verdict["assets"]
    if schema.PORTFOLIO_SYMBOL in p_values:
        assets = f"{len(p_values) - 1:,} assets and their portfolio"
    else:
        assets = f"{len(p_values):,} assets"
    holdout = verdict.get("holdout")
    tried = f"{verdict['trials']:,} trials on {assets}"
    benchmark = _get_benchmark_name(verdict)
    focus = verdict["focus"]
    scope = " in the holdout" if holdout else ""
    candidates = "selected strategy" if holdout else "strategy"
    match verdict["outcome"]:
        case schema.OUTCOME_TOO_SHORT:
            return f"Too short to tell: none of the {assets} has the year of scored bars{scope} that a verdict needs."
        case schema.OUTCOME_RUINED:
            return f"Ruined: in {tried}, {focus or f'every {candidates} that traded'} lost all its equity."
        case schema.OUTCOME_CASH_WON:
            return f"Cash beat everything{scope}: in {tried}, no {candidates} earned more than cash."
        case schema.OUTCOME_NO_TRADES:
            return f"Nothing to test{scope}: in {tried}, {focus or f'every {candidates}'} stayed in cash or did worse."
        case schema.OUTCOME_BENCHMARK_WON:
            subject = f"{focus} nowhere" if focus else f"no {candidates}"
            return (
                f"Nothing beat {benchmark}{scope}: in {tried}, {subject} had a higher Sharpe ratio than both"
                f" {benchmark} and cash."
            )
    case = (
        f"the strongest case{scope} is {focus or verdict['winner']} on {verdict['symbol']}, with"
        f" {_format_sharpes(verdict)}{_describe_fading(verdict)}"
    )
    chance = _format_chance(verdict["p_value"])
    if not verdict["beats_benchmark"]:
        p_value = _format_p_value(verdict["p_value"])
        return f"Could be luck: of {tried}, {case}; counting them all, luck can explain that ({p_value})."
    passed_count = sum(value < SIGNIFICANCE_LEVEL for value in p_values.values())
    return (
        f"Beats {benchmark} on {passed_count:,} of {assets}: {case}; counting all {verdict['trials']:,} trials, luck"
        f" alone does that well {chance}."
    )


def _describe_fading(verdict: VerdictFields) -> str:
    recent = verdict.get("recent")
    if not recent or not recent["faded"]:
        return ""
    period = f"since {recent['start']}" if recent["start"] else "in the last third of the bars"
    if recent["sharpe"] is None:
        return f", but that lead has faded: {period} it has taken no risk"
    comparison = "" if is_against_cash(verdict) else f" against {_format_sharpe(recent['benchmark_sharpe'])}"
    return f", but that lead has faded ({_format_sharpe(recent['sharpe'])}{comparison} {period})"


def _describe_alpha(verdict: VerdictFields) -> str:
    """The sentence claims that a trial adds to the benchmark. It does not claim that the trial found a trend."""
    p_value = verdict.get("alpha_p_value")
    alpha = verdict.get("alpha")
    if p_value is None or verdict["outcome"] in (schema.OUTCOME_TOO_SHORT, schema.OUTCOME_RUINED):
        return ""
    benchmark = _get_benchmark_name(verdict)
    if not alpha or alpha["alpha"] is None:
        return "There is no alpha to test."
    if is_against_cash(verdict):
        return "Against cash, the alpha test is that same test."
    is_single = verdict["trials"] == 1 or verdict["focus"] or verdict.get("holdout")
    is_joint = verdict["assets"] or verdict.get("runs", 1) > 1
    subject = "its alpha" if is_single and not is_joint else f"the strongest alpha, that of {alpha['name']},"
    estimate = f"{subject} is {alpha['alpha']:z.1%} a year"
    if p_value < SIGNIFICANCE_LEVEL:
        return f"Adds to {benchmark}: {estimate}, more than luck explains ({_format_p_value(p_value)})."
    return f"Not shown to add to {benchmark}: {estimate} ({_format_p_value(p_value)})."


def _describe_power(verdict: VerdictFields) -> str:
    if verdict["outcome"] != schema.OUTCOME_NOT_SIGNIFICANT or verdict["assets"] or not verdict["needed_lead"]:
        return ""
    is_lead = verdict["against"] == "hold" and not is_against_cash(verdict)
    quantity = "a lead in Sharpe ratio" if is_lead else "a Sharpe ratio"
    return f"A history this long can confirm only {quantity} of about {verdict['needed_lead']:.2f} or more."


def _describe_loss(verdict: VerdictFields) -> str:
    """A high Sharpe ratio can compound to a loss at high leverage."""
    total_return = verdict.get("total_return")
    is_ahead = verdict["outcome"] in (schema.OUTCOME_BEATS_BENCHMARK, schema.OUTCOME_NOT_SIGNIFICANT)
    if not is_ahead or total_return is None or total_return >= 0 or (verdict["sharpe"] or 0) <= 0:
        return ""
    return f"Despite its Sharpe ratio, {verdict['focus'] or verdict['winner']} lost {-total_return:.1%} of its equity."


def _describe_best_combiner(verdict: VerdictFields) -> str:
    combiner = verdict.get("best_combiner")
    if not combiner or verdict["focus"] or verdict["trials"] == 1:
        return ""
    name = combiner["name"]
    location = f" on {verdict['symbol']}" if verdict["assets"] else ""
    scope = " before the holdout" if verdict.get("holdout") else ""
    if combiner["sharpe"] is None:
        return f"The best combiner{location}{scope} was {name}."
    return f"The best combiner{location}{scope} was {name}, with a Sharpe ratio of {combiner['sharpe']:z.2f}."


def _describe_delay(verdict: VerdictFields) -> str:
    delayed = verdict.get("delayed")
    if not delayed:
        return ""
    result = "no Sharpe ratio" if delayed["sharpe"] is None else f"a Sharpe ratio of {delayed['sharpe']:z.2f}"
    return (
        f"A signal given as data cannot be audited for look-ahead; applied one bar later, {delayed['name']} has"
        f" {result}."
    )


def _describe_exclusions(verdict: VerdictFields) -> str:
    sentences = []
    ruined_count = verdict.get("ruined_trials", 0)
    if ruined_count and verdict["outcome"] != schema.OUTCOME_RUINED:
        sentences.append(f"Ruined, and counted among the trials: {ruined_count:,}.")
    if 0 < verdict["short_assets"] < len(verdict["assets"]):
        sentences.append(f"Not judged, with under a year of bars: {verdict['short_assets']:,} of the assets.")
    return " ".join(sentences)


def _get_benchmark_name(verdict: VerdictFields) -> str:
    return verdict.get("benchmark_name") or schema.BUY_AND_HOLD


def _format_passing_headline(verdict: VerdictFields) -> str:
    benchmark = _get_benchmark_name(verdict)
    return f"Beat {benchmark}, but has faded" if schema.has_faded(verdict) else f"Beats {benchmark}"


def _format_trial_count(verdict: VerdictFields) -> str:
    strategies = "1 strategy" if verdict["trials"] == 1 else f"{verdict['trials']:,} strategies"
    run_count = verdict.get("runs", 1)
    return f"{strategies} in {run_count:,} runs" if run_count > 1 else strategies


def _format_days(years: float) -> str:
    days = round(years * 365.25)
    return f"{days} days" if days > 1 else "a day or less"


def _format_sharpe(sharpe: float | None) -> str:
    return "n/a" if sharpe is None else f"{sharpe:z.2f}"


def _format_sharpes(verdict: VerdictFields) -> str:
    text = f"a Sharpe ratio of {_format_sharpe(verdict['sharpe'])}"
    if is_against_cash(verdict):
        return text
    return f"{text} against {_format_sharpe(verdict['benchmark_sharpe'])} for {_get_benchmark_name(verdict)}"


def _format_chance(p_value: float) -> str:
    if p_value < 0.001:
        frequency = "less than once in 1,000 tries"
    elif p_value > 0.99:
        frequency = "nearly every time"
    else:
        decimal_count = count_p_value_decimals(p_value) - 2 if p_value < 0.095 else 0
        frequency = f"{p_value:.{decimal_count}%} of the time"
    return f"{frequency} ({_format_p_value(p_value)})"


def _format_p_value(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {p_value:.{count_p_value_decimals(p_value)}f}" if p_value < 0.095 else f"p = {p_value:.2f}"
