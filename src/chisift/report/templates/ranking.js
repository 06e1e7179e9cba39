const listed = rowsOf(one("#by-class"));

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

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-row]");
  if (button) showDetails(listed[button.dataset.row]);
  if (target === one("dialog")) target.close(); // its content covers all but the backdrop
});
one("#find-class")?.addEventListener("input", ({ target }) => {
  for (const chart of all("#classes article")) {
    chart.hidden = !holds(one("bdi", chart).textContent, target.value);
  }
});
