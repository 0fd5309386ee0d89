// Shows the values of a heat map's cell on hover or tap. The data is that of marules.report.charts.heat_map.HeatMap.
const MAX_TOOLTIP_ROWS = 8;
const TOOLTIP_COLUMNS = [0, 2, 3, 4]; // of the searchable table: name, return, Sharpe ratio, drawdown

class HeatMapChart {
  constructor(figure, data, searchableTable) {
    this.data = data;
    this.searchableTable = searchableTable;
    this.container = figure.querySelector(".plot");
    this.plotArea = figure.querySelector(".plot-area");
    this.tooltip = createElement("div", { className: "tip", hidden: true });
    this.outline = createElement("div", { className: "cell-outline", hidden: true });
    figure.classList.add("heat-map");
    this.container.append(this.outline, this.tooltip);
    this.container.onpointermove = (event) => this.showCell(this.findCell(event));
    this.container.onpointerleave = (event) => event.pointerType !== "touch" && this.showCell(null);
    this.container.onclick = (event) => {
      const cell = this.findCell(event);
      this.showCell(cell);
      if (cell?.rowIndices.length) searchableTable.showRows(cell.rowIndices, cell.title);
    };
    document.addEventListener("pointerdown", (event) => this.container.contains(event.target) || this.showCell(null));
  }

  // Returns the cell under the pointer, with its box relative to the container, or null.
  findCell({ clientX, clientY }) {
    const { axisTitles, columnLabels, rowLabels, values, cellRows } = this.data;
    const area = this.plotArea.getBoundingClientRect();
    const origin = this.container.getBoundingClientRect();
    const width = area.width / columnLabels.length;
    const height = area.height / rowLabels.length;
    const column = Math.floor((clientX - area.left) / width);
    const row = Math.floor((clientY - area.top) / height);
    if (values[row]?.[column] === undefined) return null;
    const coordinates = [[axisTitles[1], rowLabels[row]], [axisTitles[0], columnLabels[column]]];
    return {
      title: coordinates.filter(([, label]) => label).map(([axis, label]) => `${axis.split(",")[0]} ${label}`.trim()).join(", "),
      value: values[row][column],
      rowIndices: cellRows?.[row][column] ?? [],
      box: { left: area.left - origin.left + column * width, top: area.top - origin.top + row * height, width, height },
    };
  }

  showCell(cell) {
    this.tooltip.hidden = this.outline.hidden = !cell;
    if (!cell) return;
    for (const [name, pixels] of Object.entries(cell.box)) this.outline.style[name] = `${pixels}px`;
    const valueRow = createElement("div", {}, this.data.valueLabel, createElement("b", {}, cell.value));
    const rules = cell.rowIndices.length ? this.describeRules(cell.rowIndices) : [];
    showTooltip(this.tooltip, cell.box.left + cell.box.width / 2, createElement("strong", {}, cell.title), valueRow, ...rules);
    this.tooltip.style.top = `${cell.box.top + cell.box.height + 6}px`;
  }

  describeRules(rowIndices) {
    const { header, rows } = this.searchableTable;
    const createRow = (cells, tag) => createElement("tr", {}, ...TOOLTIP_COLUMNS.map(
      (column) => createElement(tag, { className: column ? "" : "text" }, cells[column]),
    ));
    const shownRows = rowIndices.slice(0, MAX_TOOLTIP_ROWS).map((index) => createRow(rows[index], "td"));
    const table = createElement("table", {}, createRow(header, "th"), ...shownRows);
    const omittedCount = rowIndices.length - shownRows.length;
    return omittedCount ? [table, `and ${omittedCount.toLocaleString("en")} more: click to list them below`] : [table];
  }
}
