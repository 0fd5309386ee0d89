// Axis ticks for a chart that can be zoomed. Dates are parsed as UTC, so that they read the same in every time zone.
const DAY = 864e5;
const MONTH_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const TICK_INTERVAL_SECONDS = [1, 5, 15, 60, 300, 900, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 1209600];

function parseDate(text) {
  return Date.parse(text.length > 10 ? `${text.replace(" ", "T").slice(0, 23)}Z` : text);
}

function listMultiples(low, high, step) {
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, index) => (first + index) * step);
}

// Returns the smallest of 1, 2 or 5 times a power of ten that is at least `minimum`.
function roundUpStep(minimum) {
  const power = 10 ** Math.floor(Math.log10(minimum));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= minimum);
}

function locateValueTicks(low, high, maxCount, isLog) {
  const decades = isLog ? Math.log10(high / low) : 0;
  if (decades < 0.8) return listMultiples(low, high, roundUpStep((high - low) / maxCount));
  const factors = decades < 1.4 ? [1, 2, 3, 5, 7] : decades < 2.5 ? [1, 2, 5] : decades < 4 ? [1, 3] : [1];
  return listMultiples(Math.log10(low) - 1, Math.log10(high), Math.ceil(decades / 7))
    .flatMap((exponent) => factors.map((factor) => factor * 10 ** exponent))
    .filter((tick) => tick >= low && tick <= high);
}

// Returns pairs of a time and its label, at least `minInterval` milliseconds apart.
function locateDateTicks(start, end, minInterval) {
  const interval = TICK_INTERVAL_SECONDS.map((seconds) => seconds * 1000).find((step) => step >= minInterval);
  return interval ? locateDayTicks(start, end, interval) : locateMonthTicks(start, end, minInterval);
}

function locateDayTicks(start, end, interval) {
  const times = listMultiples(start, end, interval);
  const firstMidnight = times.find((time) => time % DAY === 0);
  return times.map((time) => {
    const date = new Date(time);
    if (time % DAY) return [time, date.toISOString().slice(11, interval < 6e4 ? 19 : 16)];
    const year = time === firstMidnight ? ` ${date.getUTCFullYear()}` : "";
    return [time, `${date.getUTCDate()} ${MONTH_NAMES[date.getUTCMonth()]}${year}`];
  });
}

function locateMonthTicks(start, end, minInterval) {
  const monthStep = [1, 2, 3, 6].find((count) => count * 30.44 * DAY >= minInterval)
    ?? 12 * roundUpStep(Math.max(minInterval / (365.25 * DAY), 1));
  const toMonthIndex = (time) => new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth();
  return listMultiples(toMonthIndex(start), toMonthIndex(end), monthStep)
    .map((monthIndex) => {
      const year = Math.floor(monthIndex / 12);
      const month = monthIndex % 12;
      return [Date.UTC(year, month), monthStep < 12 ? `${MONTH_NAMES[month]} ${year}` : `${year}`];
    })
    .filter(([time]) => time >= start);
}
