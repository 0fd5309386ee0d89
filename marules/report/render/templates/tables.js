// Sorting, searching, and a layout for screens that are narrower than a table.
const MAX_SEARCH_RESULTS = 100;
const COLLATOR = new Intl.Collator("en", { numeric: true });

function parseSortKey(text, isText) {
  if (text === "" || text === "n/a") return null;
  if (isText || /^(\d{4}-\d\d|[a-z])/.test(text)) return text;
  return text.startsWith("<") ? 0 : parseFloat(text.replaceAll(",", ""));
}

// Returns `rows` in the order `sort`, with missing values last. `getText(row, column)` reads a cell.
function sortRows(rows, sort, getText) {
  if (!sort) return rows;
  const sign = sort.order === "ascending" ? 1 : -1;
  const keyedRows = rows.map((row) => [parseSortKey(getText(row, sort.column), sort.isText), row]);
  keyedRows.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : COLLATOR.compare(a, b));
  });
  return keyedRows.map(([, row]) => row);
}

// A click on a heading calls `onSort` with that column's order, a second with the reverse, and a third with null.
function addSortButtons(table, onSort) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    heading.append(createElement("button", {}, ...heading.childNodes));
    heading.addEventListener("click", () => {
      const isText = heading.classList.contains("text");
      const orders = isText ? ["ascending", "descending"] : ["descending", "ascending"];
      const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      if (order) heading.setAttribute("aria-sort", order);
      onSort(order ? { column, order, isText } : null);
    });
  });
}

// Lays out each row as a card of labelled cells if `table` is wider than its container, so that no number is cut off.
function fitTable(table) {
  table.classList.remove("cards");
  if (table.offsetWidth <= table.parentElement.clientWidth + 0.5) return;
  const labels = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  let maxLength = 0;
  for (const row of table.tBodies[0].rows) {
    for (const cell of [...row.cells].slice(1)) {
      cell.dataset.label = labels[cell.cellIndex];
      if (!cell.classList.contains("long")) maxLength = Math.max(maxLength, cell.textContent.length);
    }
  }
  const maxWordLength = Math.max(...labels.slice(1).flatMap((label) => label.split(" ")).map((word) => word.length));
  table.style.setProperty("--cell-width", `${Math.min(Math.max(maxLength, 0.8 * maxWordLength, 5), 28) + 0.5}ch`);
  table.classList.add("cards");
}

function setUpTable(table) {
  const [body] = table.tBodies;
  const originalRows = [...body.rows];
  const getText = (row, column) => row.cells[column].textContent.trim();
  addSortButtons(table, (sort) => {
    body.append(...sortRows(originalRows, sort, getText));
    fitTable(table);
  });
  observeWidth(table.parentElement, () => fitTable(table));
}

// A table whose rows are in its JSON data. It shows the first of those that match the search box or a heat map's cell.
class SearchableTable {
  constructor(figure) {
    Object.assign(this, readScriptData(figure));
    this.table = figure.querySelector("table");
    this.input = figure.querySelector("input");
    this.status = figure.querySelector("output");
    this.sort = null;
    figure.hidden = false;
    this.input.oninput = () => this.searchRows(this.input.value);
    addSortButtons(this.table, (sort) => {
      this.sort = sort;
      this.render();
    });
    this.searchRows("");
    observeWidth(this.table.parentElement, () => fitTable(this.table));
  }

  searchRows(query) {
    const normalize = (text) => text.toLowerCase().replaceAll(" ", "");
    const normalizedQuery = normalize(query);
    this.matches = this.rows.filter((row) => normalize(row[0]).includes(normalizedQuery));
    this.filterTitle = "";
    this.render();
  }

  showRows(indices, title) {
    this.input.value = "";
    this.matches = indices.map((index) => this.rows[index]);
    this.filterTitle = title;
    this.render();
  }

  render() {
    const shownRows = sortRows(this.matches, this.sort, (row, column) => row[column]).slice(0, MAX_SEARCH_RESULTS);
    const createCell = (text, column) => createElement("td", { className: column ? "" : "text" }, text);
    this.table.tBodies[0].replaceChildren(...shownRows.map((row) => createElement("tr", {}, ...row.map(createCell))));
    const [matchCount, rowCount] = [this.matches, this.rows].map((rows) => rows.length.toLocaleString("en"));
    const limit = shownRows.length < this.matches.length ? `; the first ${shownRows.length} are shown` : "";
    this.status.replaceChildren(`${matchCount} of ${rowCount}${limit}`);
    if (this.filterTitle) {
      this.status.prepend(`${this.filterTitle}: `);
      this.status.append(" ", createElement("button", { onclick: () => this.searchRows("") }, "Show all"));
    }
    fitTable(this.table);
  }
}
