"use strict";
// Users' text enters the page only as text nodes.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const holds = (text, query) => text.toLowerCase().includes(query.trim().toLowerCase());
const rowsOf = (box) => JSON.parse(one("script", box).textContent);
const PAGE = 50;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function compare(a, b) {
  return typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
}

// A row has `cells` to show and `keys` to sort by. With an `index`, its last name is a button.
function fillTable(box) {
  const [rows, headings, search] = [rowsOf(box), all("th", box), one("input", box)];
  const names = all("th.name", box).length;
  const view = { column: null, sign: 1, shown: PAGE };

  function line(row) {
    const made = element("tr", ...row.cells.map((cell) => element("td", cell)));
    headings.forEach((heading, i) => (made.cells[i].className = heading.className));
    made.classList.toggle("recommended", row.recommended === true);
    if (Number.isInteger(row.index)) {
      const button = element("button", row.cells[names - 1]);
      button.dataset.row = row.index;
      made.cells[names - 1].replaceChildren(button);
    }
    return made;
  }

  function draw() {
    const { column, sign, shown } = view;
    const found = rows.filter((row) => row.cells.slice(0, names).some((name) => holds(name, search.value)));
    if (column !== null) found.sort((a, b) => sign * compare(a.keys[column], b.keys[column]));
    one("tbody", box).replaceChildren(...found.slice(0, shown).map(line));
    one("[role=status]", box).textContent = `${Math.min(shown, found.length)} of ${found.length} rows.`;
    one(".more", box).hidden = shown >= found.length;
  }

  headings.forEach((heading, column) => {
    heading.onclick = () => {
      const rising = column < names || ["p", "rank"].includes(heading.textContent);
      view.sign = view.column === column ? -view.sign : rising ? 1 : -1;
      view.column = column;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", view.sign > 0 ? "ascending" : "descending");
      draw();
    };
  });
  search.oninput = () => {
    view.shown = PAGE;
    draw();
  };
  one(".more", box).onclick = () => {
    view.shown *= 4;
    draw();
  };
  draw();
}

all(".searchable").forEach(fillTable);
