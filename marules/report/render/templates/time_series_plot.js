// Draws the data of marules.report.charts.time_series.TimeSeriesPlot into an SVG element, at any width and date range.
const FAINT_COLOR = "#b4bbc5";
const MUTED_COLOR = "#5d6877";

// Returns the first index whose time is at least `time`, or else the last index.
function searchSorted(times, time) {
  let low = 0;
  let high = times.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function isMarker(series) {
  return series.style === "buy" || series.style === "sell";
}

class TimeSeriesPlot {
  constructor(svg, data) {
    const calendarTimes = data.calendars.map((dates) => dates.map(parseDate));
    const resolveDates = (series) => ({
      ...series, times: calendarTimes[series.dates], dates: data.calendars[series.dates], isVisible: true,
    });
    this.svg = svg;
    this.data = data;
    this.lines = data.lines.map(resolveDates);
    this.bands = data.bands.map(resolveDates);
    this.series = [...this.lines, ...this.bands];
    this.fullRange = [
      Math.min(...calendarTimes.map((times) => times[0])),
      Math.max(...calendarTimes.map((times) => times.at(-1))),
    ];
    this.range = data.start ? [parseDate(data.start), this.fullRange[1]] : this.fullRange;
  }

  formatValue(value, significantDigits = 6) {
    if (value === null) return "n/a";
    const isPercent = this.data.scale === "percent";
    const number = isPercent ? 100 * value : value;
    const notation = number && (Math.abs(number) >= 1e7 || Math.abs(number) < 1e-5) ? "scientific" : "standard";
    const text = (number + 0).toLocaleString("en", { maximumSignificantDigits: significantDigits, notation });
    return isPercent ? `${text}%` : text;
  }

  // Returns the indices of the points of `series` in the date range, and one more on each side.
  getIndicesInRange({ times }) {
    const [start, end] = this.range;
    if (times[0] > end || times.at(-1) < start) return [];
    const first = Math.max(searchSorted(times, start) - 1, 0);
    return Array.from({ length: searchSorted(times, end) - first + 1 }, (_, offset) => first + offset);
  }

  // Returns the filled regions: each visible band, and a positive and a negative layer for each stacked line.
  buildRegions() {
    const regions = this.bands.filter((band) => band.isVisible);
    const stacked = this.lines.filter((line) => line.isVisible && line.style === "stack");
    for (const limitSign of [Math.max, Math.min]) {
      let lows = stacked[0]?.values.map(() => 0);
      for (const { times, color, values } of stacked) {
        const highs = lows.map((low, index) => low + limitSign(values[index], 0));
        regions.push({ times, color, lows, highs, style: "stack" });
        lows = highs;
      }
    }
    return regions;
  }

  // Returns the limits of the y-axis, after `transform`, that hold `lines` and `regions` within the date range.
  computeLimits(lines, regions, transform) {
    let low = Infinity;
    let high = -Infinity;
    const include = (value) => {
      if (value === null) return;
      const level = transform(Math.max(value, this.data.floor ?? -Infinity));
      low = Math.min(low, level);
      high = Math.max(high, level);
    };
    for (const line of lines) {
      if (line.style === "area" || line.style === "step") include(0);
      for (const index of this.getIndicesInRange(line)) {
        const time = line.times[index];
        if (!isMarker(line) || (time >= this.range[0] && time <= this.range[1])) include(line.values[index]);
      }
    }
    for (const region of regions) {
      for (const index of this.getIndicesInRange(region)) {
        include(region.lows[index]);
        include(region.highs[index]);
      }
    }
    if (low > high) low = high = 0;
    const margin = high - low > 1e-9 ? 0.04 * (high - low) : 0.01;
    return [low - margin, high + margin];
  }

  // Sets the plot area and the coordinate functions toX, toTime and toY. Returns the ticks of the y-axis.
  updateScales(lines, regions) {
    const isLog = this.data.scale === "log";
    const transform = (value) => (isLog ? Math.log(Math.max(value, 1e-300)) : value);
    const [low, high] = this.computeLimits(lines, regions, transform);
    this.bottom = Math.round(this.data.height * clamp(this.width / 7, 85, 125));
    const valueLimits = [low, high].map((limit) => (isLog ? Math.exp(limit) : limit));
    const ticks = locateValueTicks(...valueLimits, this.bottom / 36 + 1, isLog);
    this.left = Math.max(this.width < 500 ? 0 : 46, ...ticks.map((tick) => 7.5 * this.formatValue(tick).length + 12));
    this.right = this.width - 6;
    const [start, end] = this.range;
    const pixelsPerMillisecond = (this.right - this.left) / (end - start || 1);
    this.toX = (time) => this.left + (time - start) * pixelsPerMillisecond;
    this.toTime = (x) => start + (x - this.left) / pixelsPerMillisecond;
    this.toY = (value) => Math.min(7 + ((high - transform(value)) / (high - low)) * (this.bottom - 7), 1e4);
    return ticks;
  }

  draw(width) {
    this.width = width;
    const lines = this.lines.filter((line) => line.isVisible && line.style !== "stack");
    const regions = this.buildRegions();
    const ticks = this.updateScales(lines, regions);
    const { svg, left, right, bottom } = this;
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${width} ${bottom + 22}`);
    const viewBox = `${left} 0 ${right - left} ${bottom}`;
    this.area = appendSvgElement(svg, "svg", { x: left, width: right - left, height: bottom, viewBox, fill: "none" });
    regions.forEach((region) => this.drawRegion(region));
    this.drawAxes(ticks);
    for (const line of lines.filter((item) => !isMarker(item)).reverse()) this.drawLine(line);
    for (const line of lines.filter(isMarker)) this.drawMarkers(line);
    if (this.data.divider) this.drawDivider(...this.data.divider);
    this.overlay = appendSvgElement(this.area, "g", {});
  }

  drawAxes(valueTicks) {
    const { svg, left, right, bottom } = this;
    const drawLabel = (x, y, anchor, text) =>
      appendSvgElement(svg, "text", { x, y, "text-anchor": anchor, fill: MUTED_COLOR }, text);
    for (const tick of valueTicks) {
      appendSvgElement(this.area, "path", { d: `M${left} ${this.toY(tick)}H${right}`, stroke: "#1b243017" });
      drawLabel(left - 6, this.toY(tick) + 4, "end", this.formatValue(tick));
    }
    appendSvgElement(svg, "path", { d: `M${left} ${bottom}H${right}`, stroke: FAINT_COLOR });
    const [start, end] = this.range;
    const minInterval = (end - start) / Math.max((right - left) / 70, 3);
    for (const [time, text] of locateDateTicks(start, end, minInterval)) {
      const halfWidth = 3.9 * text.length;
      appendSvgElement(svg, "path", { d: `M${this.toX(time)} ${bottom}v4`, stroke: FAINT_COLOR });
      drawLabel(clamp(this.toX(time), halfWidth, this.width - halfWidth), bottom + 17, "middle", text);
    }
  }

  // Returns the SVG path through `values` at `indices`, with a gap at each null.
  buildPath(series, values, indices) {
    let path = "";
    let previousX = null;
    for (const index of indices) {
      if (values[index] === null) {
        previousX = null;
        continue;
      }
      const x = Math.round(10 * this.toX(series.times[index])) / 10;
      const y = this.toY(values[index]).toFixed(1);
      if (previousX === null) path += `M${x} ${y}`;
      else if (series.style === "step") path += `H${x}V${y}`;
      else if (series.style === "stack") path += `H${((previousX + x) / 2).toFixed(1)}V${y}H${x}`;
      else path += `L${x} ${y}`;
      previousX = x;
    }
    return path;
  }

  drawRegion(region) {
    const indices = this.getIndicesInRange(region);
    const lowerEdge = this.buildPath(region, region.lows, indices);
    const upperEdge = this.buildPath(region, region.highs, indices.toReversed()).replace("M", "L");
    appendSvgElement(this.area, "path", { d: lowerEdge + upperEdge, fill: region.color });
  }

  drawLine(line) {
    const indices = this.getIndicesInRange(line);
    line.path = this.buildPath(line, line.values, indices);
    if (line.path && (line.style === "area" || line.style === "step")) {
      const baseline = `V${this.toY(0)}H${this.toX(line.times[indices[0]])}Z`;
      appendSvgElement(this.area, "path", { d: line.path + baseline, fill: line.color, opacity: 0.1 });
    }
    const isAlone = this.series.filter((series) => series.isVisible).length === 1;
    appendSvgElement(this.area, "path", {
      class: "line",
      d: line.path,
      stroke: isAlone && line.color === FAINT_COLOR ? MUTED_COLOR : line.color,
      "stroke-width": (line.style === "line" || isAlone ? 1.5 : 1) * (this.width < 500 ? 0.8 : 1),
      "stroke-dasharray": line.style === "dashed" ? "4 3" : "none",
    });
  }

  drawMarkers(line) {
    const indices = this.getIndicesInRange(line);
    const size = clamp(this.width / indices.length / 2, 2.5, this.width < 500 ? 4 : 5.5);
    const apexOffset = line.style === "buy" ? -size : size;
    const triangles = indices.map((index) => {
      const apex = `${this.toX(line.times[index])} ${this.toY(line.values[index]) + apexOffset}`;
      return `M${apex}l${size} ${-2 * apexOffset}h${-2 * size}z`;
    });
    appendSvgElement(this.area, "path", { d: triangles.join(""), fill: line.color, stroke: "#fff", "stroke-width": 0.7 });
  }

  drawDivider(date, label) {
    const x = this.toX(parseDate(date));
    appendSvgElement(this.area, "path", { d: `M${x} 0V${this.bottom}`, stroke: MUTED_COLOR, "stroke-dasharray": "1 3" });
    appendSvgElement(this.area, "text", { x: x - 5, y: 14, "text-anchor": "end", fill: MUTED_COLOR }, label);
  }
}
