// Makes the report's tables and charts interactive.
const searchFigure = document.querySelector(".searchable");
const searchableTable = searchFigure && new SearchableTable(searchFigure);
document.querySelectorAll(".listing:not(.searchable) table").forEach(setUpTable);

const chartsByName = new Map();
for (const figure of document.querySelectorAll(".chart:has(script)")) {
  const data = readScriptData(figure);
  const Chart = data.type === "heat-map" ? HeatMapChart : TimeSeriesChart;
  chartsByName.set(figure.dataset.chart, new Chart(figure, data, searchableTable));
}

for (const row of document.querySelectorAll("tr[data-start]")) {
  row.tabIndex = 0;
  row.title = "Show this trade on the price chart";
  row.onclick = () => chartsByName.get("price").zoomToTrade(row.dataset.start, row.dataset.end);
  row.onkeydown = (event) => event.key === "Enter" && row.click();
}
