"use strict";
// Users' text enters the page only as text nodes.
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const rows = JSON.parse(one("#rows").textContent);
const PAGE = 50;
const view = { column: null, sign: 1, shown: PAGE };

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function holds(text, query) {
  return text.toLowerCase().includes(query.trim().toLowerCase());
}

function byColumn(first, second) {
  const [a, b] = [first.keys[view.column], second.keys[view.column]];
  return view.sign * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
}

function drawTable() {
  const query = one("#search").value;
  const found = rows.filter((row) => holds(row.cells[0], query) || holds(row.cells[1], query));
  if (view.column !== null) found.sort(byColumn);
  const lines = found.slice(0, view.shown).map((row) => {
    const button = element("button", row.cells[1]);
    button.onclick = () => showDetails(row);
    return element("tr", ...row.cells.map((cell, i) => element("td", i === 1 ? button : cell)));
  });
  one("#all tbody").replaceChildren(...lines);
  one("#shown").textContent = `${lines.length} of ${found.length} rows.`;
  one("#more").hidden = lines.length === found.length;
}

function showDetails(row) {
  const [label, feature, score, p] = row.cells;
  one("#chosen").replaceChildren(element("bdi", feature), element("small", " in "), element("bdi", label));
  one("#verdict").textContent = `Score ${score}` + (p ? `, p = ${p}` : "");
  all("#two-by-two b").forEach((cell, i) => (cell.textContent = row.observed[i]));
  all("#two-by-two small").forEach((cell, i) => (cell.textContent = `expected ${row.expected[i]}`));
  one("#rough").hidden = !row.rough;
  one("#passages").replaceChildren(
    ...row.passages.map(([before, term, after]) => {
      const quote = element("blockquote", before, element("mark", term), after);
      quote.dir = "auto";
      return quote;
    }),
  );
  one("dialog").showModal();
}

all("#all th").forEach((heading, column) => {
  heading.onclick = () => {
    const firstSign = [1, 1, -1, 1, -1, -1][column];
    view.sign = view.column === column ? -view.sign : firstSign;
    view.column = column;
    all("#all th").forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", view.sign > 0 ? "ascending" : "descending");
    drawTable();
  };
});
all("[data-row]").forEach((bar) => (bar.onclick = () => showDetails(rows[bar.dataset.row])));
one("#search").oninput = () => {
  view.shown = PAGE;
  drawTable();
};
one("#more").onclick = () => {
  view.shown *= 4;
  drawTable();
};
one("#find-class")?.addEventListener("input", (event) => {
  for (const chart of all("#classes article")) {
    chart.hidden = !holds(chart.querySelector("bdi").textContent, event.target.value);
  }
});
drawTable();
