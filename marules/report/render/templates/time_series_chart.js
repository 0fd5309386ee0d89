// The controls of a chart over dates: the legend, the tooltip and zooming.
const MIN_DRAG_PIXELS = 12;
const MIN_ZOOMED_POINTS = 4;

function createSwatch(series) {
  const swatch = createElement("i", { className: isMarker(series) ? series.style : "" });
  swatch.style.background = series.color;
  return swatch;
}

function findNearestIndex(times, time) {
  const next = searchSorted(times, time);
  const previous = Math.max(next - 1, 0);
  return time - times[previous] < times[next] - time ? previous : next;
}

class TimeSeriesChart {
  constructor(figure, data) {
    this.figure = figure;
    this.container = figure.querySelector(".plot");
    const svg = this.container.firstElementChild.cloneNode();
    this.plot = new TimeSeriesPlot(svg, data);
    this.bars = data.barDates.length ? { dates: data.barDates, times: data.barDates.map(parseDate) } : null;
    this.tooltip = createElement("div", { className: "tip", hidden: true });
    this.resetButton = createElement("button", { onclick: () => this.showAll() });
    this.legendButtons = this.plot.series.map((series) => this.createLegendButton(series));
    figure.classList.add("live");
    figure.querySelector("h3").append(this.resetButton);
    this.container.replaceChildren(svg, this.tooltip);
    this.container.before(createElement("div", { className: "legend" }, ...this.legendButtons));
    this.addPointerListeners();
    observeWidth(this.container, () => this.redraw());
  }

  redraw() {
    const { series, range, fullRange } = this.plot;
    series.forEach((item, index) => this.legendButtons[index].setAttribute("aria-pressed", item.isVisible));
    this.resetButton.disabled = range === fullRange && series.every((item) => item.isVisible);
    this.resetButton.textContent = this.resetButton.disabled ? "Drag to zoom" : "Show all";
    this.tooltip.hidden = true;
    if (this.container.clientWidth) this.plot.draw(this.container.clientWidth);
  }

  showAll() {
    for (const series of this.plot.series) series.isVisible = true;
    this.plot.range = this.plot.fullRange;
    this.redraw();
  }

  // Shows `selected` alone, or every series again if it is alone already.
  isolateSeries(selected) {
    const isAlone = this.plot.series.every((series) => series.isVisible === (series === selected));
    for (const series of this.plot.series) series.isVisible = isAlone || series === selected;
  }

  createLegendButton(series) {
    const title = "Click to show only this series. Shift-click to add or remove it.";
    const button = createElement("button", { title }, createSwatch(series), series.label);
    button.onclick = (event) => {
      if (event.shiftKey || event.ctrlKey || event.metaKey) series.isVisible = !series.isVisible;
      else this.isolateSeries(series);
      this.redraw();
    };
    button.onpointerenter = () => this.highlightLine(series);
    button.onpointerleave = () => this.highlightLine(null);
    return button;
  }

  // Zooms to the times `start` to `end`, widened so that a few points of the densest series remain.
  zoomToRange(start, end) {
    const [first, last] = this.plot.fullRange;
    const pointCount = Math.max(this.bars?.times.length ?? 0, ...this.plot.series.map((series) => series.times.length));
    const margin = Math.max((MIN_ZOOMED_POINTS * (last - first)) / pointCount - (end - start), 0) / 2;
    this.plot.range = [Math.max(start - margin, first), Math.min(end + margin, last)];
    this.redraw();
  }

  zoomToTrade(entryDate, exitDate) {
    const [entry, exit] = [entryDate, exitDate].map(parseDate);
    const [first, last] = this.plot.fullRange;
    const barInterval = (last - first) / Math.max(...this.plot.series.map((series) => series.times.length));
    const margin = Math.max(0.15 * (exit - entry), 5 * barInterval);
    for (const series of this.plot.series) series.isVisible = true;
    this.zoomToRange(entry - margin, exit + margin);
    this.figure.scrollIntoView({ block: "nearest" });
  }

  addPointerListeners() {
    const { container, plot } = this;
    const getPosition = (event) => {
      const box = container.getBoundingClientRect();
      return [clamp(event.clientX - box.left, plot.left, plot.right), event.clientY - box.top];
    };
    let dragStartX = null;
    container.onpointerdown = (event) => {
      if (event.button) return;
      [dragStartX] = getPosition(event);
      container.setPointerCapture(event.pointerId);
      this.showValuesAt(...getPosition(event));
    };
    container.onpointermove = (event) => {
      const [x, y] = getPosition(event);
      this.showValuesAt(x, y);
      if (dragStartX === null) return;
      const selection = { x: Math.min(dragStartX, x), width: Math.abs(x - dragStartX), y: 0, height: plot.bottom };
      appendSvgElement(plot.overlay, "rect", { ...selection, fill: "#0072b222" });
    };
    container.onpointerup = (event) => {
      const [x] = getPosition(event);
      if (dragStartX !== null && Math.abs(x - dragStartX) > MIN_DRAG_PIXELS) {
        this.zoomToRange(plot.toTime(Math.min(dragStartX, x)), plot.toTime(Math.max(dragStartX, x)));
      }
      dragStartX = null;
    };
    container.onpointercancel = () => {
      dragStartX = null;
      this.hideValues();
    };
    container.onpointerleave = (event) => event.pointerType !== "touch" && this.hideValues();
    container.ondblclick = () => this.showAll();
  }

  // Clears the overlay, and traces `line` if it is one of the gray lines, which look alike.
  highlightLine(line) {
    this.plot.overlay.replaceChildren();
    if (!line?.isVisible || !line.path || line.color !== FAINT_COLOR) return;
    appendSvgElement(this.plot.overlay, "path", { d: line.path, stroke: MUTED_COLOR, "stroke-width": 1.6 });
  }

  hideValues() {
    this.highlightLine(null);
    this.tooltip.hidden = true;
  }

  // Returns the date and time of the bar nearest to `time`, or null if no series is visible.
  findBar(time) {
    const visibleSeries = this.plot.series.filter((series) => series.isVisible);
    if (visibleSeries.some((series) => series.style === "step") && !this.bars) {
      const isDaily = visibleSeries[0].dates[0].length === 10;
      const date = new Date(isDaily ? time + DAY / 2 : time).toISOString().slice(0, isDaily ? 10 : 19).replace("T", " ");
      return { date, time: parseDate(date) };
    }
    const candidates = (this.bars ? [this.bars] : visibleSeries).map(({ dates, times }) => {
      const index = findNearestIndex(times, time);
      return { date: dates[index], time: times[index] };
    });
    return candidates.sort((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time))[0] ?? null;
  }

  // Returns the point of each visible series at `bar`. A step keeps its value until it changes.
  findPoints(bar) {
    const points = [];
    for (const series of this.plot.series.filter((item) => item.isVisible)) {
      let index = findNearestIndex(series.times, bar.time);
      let time = series.times[index];
      if (series.style === "step") {
        if (time > bar.time && index > 0) index -= 1;
        time = bar.time;
      }
      const tolerance = isMarker(series) ? 3 : 0;
      if (Math.abs(this.plot.toX(time) - this.plot.toX(bar.time)) <= tolerance) {
        points.push({ series, index, time, value: series.values?.[index] });
      }
    }
    return points;
  }

  // Shows the values at the pointer: of every colored series, and of the gray line that is nearest.
  showValuesAt(x, y) {
    const { plot } = this;
    const bar = this.findBar(plot.toTime(x));
    if (!bar) return this.hideValues();
    const points = this.findPoints(bar);
    const isGrayLine = ({ series }) => series.color === FAINT_COLOR && series.style !== "stack";
    const getDistance = (point) => Math.abs(plot.toY(point.value) - y);
    const [nearestGray] = points.filter(isGrayLine).sort((a, b) => getDistance(a) - getDistance(b));
    this.highlightLine(nearestGray?.series);
    const barX = plot.toX(bar.time);
    appendSvgElement(plot.overlay, "path", { d: `M${barX} 0V${plot.bottom}`, stroke: MUTED_COLOR, "stroke-dasharray": "2 2" });
    const rows = points.filter((point) => !isGrayLine(point) || point === nearestGray).map((point) => this.markPoint(point, bar));
    showTooltip(this.tooltip, barX, createElement("strong", {}, bar.date), ...rows);
  }

  // Draws a dot at the point, and returns its row of the tooltip.
  markPoint({ series, index, time, value }, bar) {
    const { plot } = this;
    if (series.values && value !== null && series.style !== "stack") {
      const dot = { cx: plot.toX(time), cy: plot.toY(value), r: 3.5, fill: series.color, stroke: "#fff" };
      appendSvgElement(plot.overlay, "circle", dot);
    }
    const values = series.values ? [value] : [series.lows[index], series.highs[index]];
    const text = values.map((item) => plot.formatValue(item, plot.data.scale === "log" ? 5 : 3)).join(" to ");
    const label = time === bar.time ? series.label : `${series.label}, ${series.dates[index]}`;
    return createElement("div", {}, createSwatch(series), label, createElement("b", {}, text));
  }
}
