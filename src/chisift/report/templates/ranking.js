// The views of a ranking's page, and the way from the address to them.
const panel = one("dialog"), isWide = matchMedia("(min-width: 70rem)");
const classNamed = (name) => data.classes.findIndex((each) => each.shown && each.name === name);
const nameOf = (row) => [termLink(row.c, row.term), row.direction === "absent" && element("span.tag", "▼ absent")];

function classColumns(withClass) {
  const scored = (key) => data.classes.some((each) => each.scored[key].some((value) => value !== null));
  const effect = (row) => [signed(row.log_ratio), row.log_ratio_low > -Infinity && element("small.wide", ` ±${(row.log_ratio - row.log_ratio_low).toFixed(2)}`)];
  return present([
    { key: "class", title: withClass && "class", kind: "name", show: (row) => classLink(row.class) },
    { key: "rank" },
    { key: "feature", title: data.noun, kind: "name", show: nameOf, also: ["direction"] },
    { key: "score", title: "score" },
    scored("alone") && { key: "alone", title: "alone" },
    scored("log10_p") && {
      key: "log10_p", title: "p", kind: withClass ? "detail" : "", rising: true,
      show: (row) => marked(row.log10_p, row.low_expected), also: ["low_expected", "log10_q"],
    },
    data.unit && { key: "in_class", title: "in class", kind: "detail" },
    data.unit && { key: "outside", title: "outside", kind: "detail", also: ["in_rate", "out_rate"] },
    data.unit && { key: "log_ratio", title: "effect", show: effect, also: ["log_ratio_low", "log_ratio_high"] },
  ]);
}

function rankedColumns() {
  const open = (row) => (data.columns ? columnLink(row.feature) : link({ term: row.feature, class: null }, element("bdi", row.feature)));
  return [
    { key: "rank", title: data.isOrder ? "turn" : "rank", rising: true },
    { key: "feature", title: data.columns ? "column" : data.noun, kind: "name", show: open },
    { key: "score", title: "score" },
    { key: "alone", title: "alone" },
    { key: "log10_p", title: "p", rising: true, show: (row) => marked(row.log10_p, row.low_expected), also: ["low_expected"] },
    { key: "df", title: "df", kind: "detail" },
    { key: "read_as", title: "read as", kind: "detail", show: (row) => row.read_as },
  ].filter(({ key }) => data.ranked.some((row) => row[key] != null));
}

let commonestFirst;

/** Search every term that the page holds, and the names of classes and columns. */
function showFound(query) {
  const MOST = 1000;
  commonestFirst ??= data.names.map((_, term) => term).sort((a, b) => data.counts[b] - data.counts[a]);
  const nameOn = (card) => one("h3 bdi", card).textContent;
  const cards = matching(all("#classes article"), (card) => folded(nameOn(card)), query);
  const { found, near } = matching(commonestFirst, keyOf, query);
  const columns = matching(data.columns ?? [], (column) => folded(column.name), query).found.slice(0, 50);
  const kept = cards.near && !near ? [] : cards.found;
  const areFew = kept.length <= 3; // more cards would push the terms out of sight
  kept.forEach((card) => (card.hidden = one("#classes").hidden = !areFew));
  const chips = element("p.chips", kept.slice(0, MOST).map((card) => classLink(nameOn(card))));
  const summary = element("summary", `${counted(kept.length, "class")} match too`);
  fill(one("#found-classes"), !areFew && element("details", { open: kept.length <= 8 }, summary, chips));
  fill(one("#found-columns"), columns.length > 0 && ["Columns: ", ...columns.map((column) => columnLink(column.name))]);
  one("#too-many").textContent = found.length > MOST ? `${grouped(found.length)} match; these are the closest and commonest.` : "";
  const hasClasses = data.classes.some((each) => each.shown);
  const plain = (term) => ({ c: -1, term, feature: data.names[term], rows: data.counts[term] });
  const rows = found.slice(0, MOST).map((term) => (hasClasses ? rowOf(bestClass(term), term) : plain(term)));
  const [owner, rank, name, ...rest] = classColumns(true);
  const shown = hasClasses ? [name, { ...owner, title: "best class" }, rank, ...rest] : [name, { key: "rows", title: "rows" }];
  drawTable(one("#found .table"), shown, { found: rows, near }, "search");
}

const VIEWS = {
  overview({ q }) {
    const isSearch = Boolean(q && folded(q));
    all("#overall, #classes, #classes article").forEach((part) => (part.hidden = isSearch));
    one("#found").hidden = !isSearch;
    if (isSearch) showFound(q);
  },
  ranking({ q }) {
    drawTable(one("#ranking .table"), rankedColumns(), matching(data.ranked, (row) => row.key, q), "ranking");
  },
  lists({ q }) {
    const rows = data.classes.flatMap(({ scored }, c) => scored.term.slice(0, data.listed).map((term) => rowOf(c, term)));
    drawTable(one("#lists .table"), classColumns(true), matching(rows, (row) => keyOf(row.term) + folded(row.class), q), "lists");
  },
  class(state) {
    const c = classNamed(state.class), { name, size } = data.classes[c];
    const rows = rowsOfClass(c), result = matching(rows, (row) => keyOf(row.term), state.q);
    fill(one("#class h2"), element("bdi", name), " ", element("small", `${number(size)} ${data.units}`));
    one("#pictured").textContent = grouped(rows.length);
    one("#standing-out").textContent = result.found === rows ? `the first ${rows.filter((row) => row.chosen).length} of its list` : "found by the search";
    one("#picture").hidden = !data.unit;
    picture.show(rows, result.found === rows ? null : result.found);
    drawTable(one("#class .table"), classColumns(false), result, "class");
  },
};

function viewOf(state) {
  const exists = { ranking: data.ranked.length, lists: one("#lists"), class: classNamed(state.class) >= 0 };
  return Object.hasOwn(exists, state.view) && exists[state.view] ? state.view : "overview";
}

function detailsOf(state, view) {
  const lacking = (name) => [element("bdi", name), [element("p", "This page does not hold it. ", data.coverage)]];
  if ("column" in state) {
    const j = data.columns?.findIndex((column) => column.name === state.column) ?? -1;
    return j < 0 ? lacking(state.column) : columnDetails(j);
  }
  if (!("term" in state)) return null;
  const term = data.names.indexOf(state.term), c = classNamed(state.class);
  return term < 0 ? lacking(state.term) : termDetails(c < 0 ? bestClass(term) : c, term, view === "class");
}

let opener;

/** Open, refill or close the panel: beside the page where there is room, and else over it. */
function showPanel(details, takesFocus) {
  if (!details) {
    if (!panel.open) return;
    panel.close();
    return opener?.focus();
  }
  if (takesFocus && !panel.contains(document.activeElement)) opener = document.activeElement;
  fill(one("#chosen"), details[0]);
  fill(one("#details"), details[1]);
  if (!panel.open) isWide.matches ? panel.show() : panel.showModal();
  if (!takesFocus) return;
  panel.scrollTop = 0;
  one("#chosen").focus();
  if (isWide.matches && opener !== document.body) opener?.scrollIntoView({ block: "nearest" });
}

const closePanel = () => go({ term: null, column: null, ...(viewOf(here()) !== "class" && { class: null }) });
const scrolled = new Map(), pageTitle = document.title;
let last = {};

function show(state) {
  const view = viewOf(state), inClass = view === "class" ? state.class : null;
  const key = (...parts) => JSON.stringify(parts);
  const now = { place: key(view, inClass, "q" in state), rows: key(view, inClass, state.q, state.sort), panel: key(state.class, state.term, state.column) };
  if (last.place) scrolled.set(last.place, scrollY);
  if (now.rows !== last.rows) {
    all("main > .view").forEach((each) => (each.hidden = each.id !== view));
    all("nav a").forEach((tab) => (tab.ariaCurrent = (fieldsOf(tab.hash).view ?? "overview") === view ? "page" : null));
    all(".everywhere").forEach((each) => (each.hidden = !state.q));
    all(".everywhere a").forEach((each) => (each.href = address({ q: state.q }, {})));
    if (one("nav select")) one("nav select").selectedIndex = data.classes.filter((each) => each.shown).findIndex((each) => each.name === inClass) + 1;
    VIEWS[view](state);
  }
  showPanel(detailsOf(state, view), now.panel !== last.panel);
  if (now.place !== last.place && (last.place || view !== "overview")) {
    const top = one("main").offsetTop - one("nav").offsetHeight, isTyping = document.activeElement === one("#search");
    scrollTo(0, isTyping ? Math.min(scrollY, top) : (scrolled.get(now.place) ?? top));
    if (last.place && !panel.open && !one("nav").contains(document.activeElement)) one(`#${view}`).focus({ preventScroll: true });
  }
  picture.mark(data.names.indexOf(state.term));
  document.title = present([state.term ?? state.column, state.class, pageTitle]).join(" · ");
  last = now;
}

history.scrollRestoration = "manual";
panel.oncancel = one("#close").onclick = (event) => (event.preventDefault(), closePanel());
panel.addEventListener("click", (event) => event.target === panel && closePanel()); // the backdrop
document.addEventListener("keydown", (event) => event.key === "Escape" && panel.matches("[open]:not(:modal)") && closePanel());
isWide.onchange = () => panel.open && (panel.close(), showPanel(detailsOf(here(), viewOf(here())), true));
one("nav select")?.addEventListener("change", ({ target }) => (location.hash = target.value));
// A bar's address is written without the search that may have led to it.
one("#overview").addEventListener("click", (event) => {
  const chosen = event.target.closest("a.bar");
  if (chosen) chosen.hash = address({ q: here().q }, fieldsOf(chosen.hash));
});
openCounts().then(() => follow(show));
