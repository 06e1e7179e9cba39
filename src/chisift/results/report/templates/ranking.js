// The views of a ranking's page, and the way from the address to them.
const panel = one("dialog"), isWide = matchMedia("(min-width: 70rem)");
const nameOf = (row) => [termLink(row.c, row.term), row.direction === "absent" && element("span.tag", "▼ absent")];

/** Return the place of a name among some: as it is written, or else whatever its case and accents. */
function placeOf(name, names, keyAt = (i) => folded(names[i])) {
  const exact = names.indexOf(name), key = folded(name ?? "");
  return exact >= 0 || !key ? exact : names.findIndex((_, i) => keyAt(i) === key);
}

function classNamed(name) {
  const c = placeOf(name, data.classes.map((each) => each.name));
  return data.classes[c]?.results ? c : -1;
}

function classColumns(withClass) {
  const has = (key) => data.classes.some((each) => each.results?.[key]?.some((value) => value !== null));
  const effect = (row) => [signed(row.effect), row.effect_low != null && element("small.wide", ` ${signed(row.effect_low)} to ${signed(row.effect_high)}`)];
  const ofLevels = [
    { key: "rows", title: "rows", kind: "detail" },
    { key: "class_rate", title: data.given ? "rate alone" : "rate", order: byLimits("class_rate"), show: (row) => percent(row.class_rate), also: ["class_rate_low", "class_rate_high"] },
    { key: "lift", title: data.given ? "lift alone" : "lift", order: byLimits("lift"), show: (row) => times(row.lift) },
  ];
  // Beside an adjusted effect stand the rates that it comes from, and the bare counts are only saved.
  const hasRates = data.given && (has("in_rate") || has("mean_in")), [inside, outside] = has("mean_in") ? ["mean_in", "mean_out"] : ["in_rate", "out_rate"];
  const what = has("mean_in") ? "mean" : data.unit === "row" ? "rate" : "per 10,000";
  const ofTerms = [
    { key: "in_class", title: !hasRates && `in ${data.classNoun}`, kind: "detail" },
    { key: "outside", title: !hasRates && "outside", kind: "detail" },
    { key: inside, title: hasRates && `${what} in`, kind: "detail", show: (row) => adjusted(row)[0] },
    { key: outside, title: hasRates && `${what} out`, kind: "detail", show: (row) => adjusted(row)[1] },
    { key: data.effect, title: "effect", order: byLimits("effect"), show: effect, also: [`${data.effect}_low`, `${data.effect}_high`, ...(data.readsSums && !data.given ? ["mean_in", "mean_out"] : [])] },
  ];
  const isCrowded = withClass || data.columns;
  return present([
    { key: "class", title: withClass && data.classNoun, kind: "name", show: (row) => classLink(row.class) },
    { key: "rank" },
    { key: "feature", title: data.noun, kind: "name", show: nameOf, also: ["direction"] },
    data.columns && ofLevels,
    { key: "score", title: "score", kind: withClass && data.columns ? "detail" : "" },
    has("alone") && { key: "alone", title: "alone", kind: isCrowded ? "detail" : "" },
    has("log10_p") && { key: "log10_p", title: "p", kind: isCrowded ? "detail" : "", rising: true, show: (row) => pvalue(row.log10_p), also: ["log10_q"] },
    has("groups_in") && { key: "groups_in", also: ["groups_in_all", "groups_out", "groups_out_all"] },
    data.unit && !data.columns && ofTerms,
  ]);
}

function rankedColumns() {
  const open = (row) => (row.opens === "column" ? columnLink(row.feature) : link({ term: row.feature, class: null }, element("bdi", row.feature)));
  return [
    { key: "rank", title: data.isOrder ? "turn" : "rank", rising: true },
    { key: "feature", title: data.whole, kind: "name", show: (row) => [open(row), data.columns && row.taken && element("span.tag.taken", "taken")] },
    { key: "taken" },
    { key: "score", title: "score" },
    { key: "direction", title: "direction", show: (row) => row.direction },
    { key: "alone", title: "alone" },
    { key: "log10_p", title: "p", rising: true, show: (row) => pvalue(row.log10_p) },
    { key: "df", title: "df", kind: "detail" },
    { key: "read_as", title: "read as", kind: "detail", show: (row) => row.read_as },
  ].filter(({ key }) => data.ranked.some((row) => row[key] != null));
}

let commonestFirst;
const termsMatching = (query) =>
  matching((commonestFirst ??= data.names.map((_, term) => term).sort((a, b) => data.counts[b] - data.counts[a])), (term) => [keyOf(term)], bare(query));

/** Search every term that the page holds, and the names of classes and columns. */
function showFound(query) {
  const MOST = 1000;
  const nameOn = (card) => one("h3 bdi", card).textContent;
  const cards = matching(all("#classes article"), (card) => [folded(nameOn(card))], query);
  const { found, near } = termsMatching(query);
  const columns = matching(data.columns ?? [], (column) => [folded(column.name)], query).found.slice(0, 50);
  const kept = cards.near && !near ? [] : cards.found;
  const areFew = kept.length <= 3; // more cards would push the terms out of sight
  kept.forEach((card) => (card.hidden = one("#classes").hidden = !areFew));
  const chips = element("p.chips", kept.slice(0, MOST).map((card) => classLink(nameOn(card))));
  const summary = element("summary", `${counted(kept.length, data.classNoun)} match`);
  fill(one("#found-classes"), !areFew && element("details", { open: kept.length <= 8 }, summary, chips));
  fill(one("#found-columns"), columns.length > 0 && ["Columns: ", ...columns.map((column) => columnLink(column.name))]);
  one("#too-many").textContent = found.length > MOST ? `${grouped(found.length)} match; these are the closest and commonest.` : "";
  const hasClasses = scoredClasses().length > 0;
  const plain = (term) => ({ c: -1, term, feature: data.names[term], rows: data.counts[term] });
  const rows = found.slice(0, MOST).map((term) => (hasClasses ? rowOf(data.best[term], term) : plain(term)));
  const [owner, rank, name, ...rest] = classColumns(true);
  const shown = hasClasses ? [name, { ...owner, title: `best ${data.classNoun}` }, rank, ...rest] : [name, { key: "rows", title: "rows" }];
  drawTable(one("#found .table"), shown, { found: rows, near }, `search for ${query}`);
  const unranked = matching(all("#unranked li"), (line) => [folded(one("bdi", line).textContent)], query);
  const reasons = unranked.near && !near ? [] : unranked.found;
  reasons.forEach((line) => (line.hidden = one("#unranked").hidden = false));
  one("#found .table").hidden = !rows.length && kept.length + columns.length + reasons.length > 0;
}

const VIEWS = {
  overview({ q }) {
    const isSearch = Boolean(q && folded(q));
    all("#overall, #unranked, #unranked li, #classes, #classes article").forEach((part) => (part.hidden = isSearch));
    one("#found").hidden = !isSearch;
    if (isSearch) showFound(q);
  },
  ranking({ q }) {
    drawTable(one("#ranking .table"), rankedColumns(), matching(data.ranked, (row) => [row.key], bare(q)), "ranking");
  },
  lists({ q }) {
    const rows = data.classes.flatMap(({ listed }, c) => listed.map((term) => rowOf(c, term)));
    drawTable(one("#lists .table"), classColumns(true), matching(rows, (row) => [keyOf(row.term), folded(row.class)], bare(q)), "lists");
  },
  class(state) {
    const c = classNamed(state.class), { name, size } = data.classes[c];
    const rows = rowsOfClass(c), result = matching(rows, (row) => [keyOf(row.term)], bare(state.q));
    fill(one("#class h2"), element("bdi", name), " ", element("small", counted(size, data.unitNoun)));
    const nDrawn = rows.filter((row) => row.effect != null).length, held = `${counted(data.names.length, data.noun)} that this page holds`;
    one("#pictured").textContent = nDrawn === data.names.length ? `The ${held}.` : `${grouped(nDrawn)} of the ${held}; the others are too rare to tell anything here.`;
    one("#class").classList.toggle("searched", result.found !== rows);
    one("#standing-out").textContent = result.found === rows ? `the first ${data.classes[c].listed.length} of its list` : "found by the search";
    one("#picture").hidden = !data.unit;
    picture.show(rows, result.found === rows ? null : result.found);
    drawTable(one("#class .table"), classColumns(false), result, `class ${name}`);
  },
};

function viewOf(state) {
  const exists = { ranking: data.ranked.length, lists: one("#lists"), class: classNamed(state.class) >= 0 };
  return Object.hasOwn(exists, state.view) && exists[state.view] ? state.view : "overview";
}

const termNamed = (name) => (data.names.includes(name) ? data.names.indexOf(name) : placeOf(bare(name), data.names, keyOf));

/** Return the changes that lead from an address as someone typed it to the view that they meant. */
function meant(state) {
  if ("term" in state && termNamed(state.term) < 0) {
    if (classNamed(state.term) >= 0) return { view: "class", class: state.term, term: null };
    if (data.columns && placeOf(state.term, data.columns.map(({ name }) => name)) >= 0) return { column: state.term, term: null };
  }
  if ("class" in state && classNamed(state.class) < 0 && !("term" in state || "column" in state)) {
    const { found } = matching(scoredClasses().map((c) => data.classes[c].name), (name) => [folded(name)], state.class);
    return found.length === 1 ? { class: found[0] } : { class: null, view: null, q: state.class || null };
  }
  const isClassAlone = !["view", "term", "column"].some((field) => field in state) && classNamed(state.class) >= 0;
  return isClassAlone ? { view: "class" } : null;
}

function detailsOf(state, view) {
  const lacking = (name) => {
    const near = termsMatching(name).found.slice(0, 12).map((term) => termLink(data.best[term], term));
    return [element("bdi", name), [element("p", "This page does not hold it. ", data.coverage), folded(name) && near.length > 0 && part("These come near", element("p.chips", near))]];
  };
  if ("column" in state) {
    const column = data.columns?.[placeOf(state.column, data.columns.map(({ name }) => name))];
    const reason = all("#unranked li").find((line) => folded(one("bdi", line).textContent) === folded(state.column));
    return column ? columnDetails(column) : reason ? [element("bdi", state.column), element("p", "Not ranked: ", reason.textContent)] : lacking(state.column);
  }
  if (!("term" in state)) return null;
  const term = termNamed(state.term), c = classNamed(state.class);
  return term < 0 ? lacking(state.term) : termDetails(c < 0 ? data.best[term] : c, term, view === "class");
}

let opener;

/** Make a change that reflows the page, and scroll so that what the reader looks at stays where it is. */
function keepingPlace(change) {
  const isInSight = (part) => part?.checkVisibility() && part.getBoundingClientRect().top >= 0 && part.getBoundingClientRect().bottom <= innerHeight;
  const anchor = [opener, ...all("h1, main :is(h2, h3, a, canvas)")].find(isInSight), top = anchor?.getBoundingClientRect().top;
  change();
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

/** Open, refill or close the panel: beside the page where there is room, and else over it. */
function showPanel(details, takesFocus) {
  if (!details) {
    if (!panel.open) return;
    const [left, top] = [scrollX, scrollY]; // closing gives the focus back, which may scroll
    keepingPlace(() => (panel.close(), scrollTo(left, top)));
    return (opener?.isConnected && opener.checkVisibility() ? opener : one("main > .view:not([hidden])")).focus({ preventScroll: true });
  }
  const focused = document.activeElement, sortedBy = panel.contains(focused) && focused.name;
  if (takesFocus && !panel.contains(focused)) opener = focused === document.body ? null : focused;
  fill(one("#chosen"), details[0]);
  fill(one("#details"), details[1]);
  if (!panel.open) keepingPlace(() => (isWide.matches ? panel.show() : panel.showModal()));
  if (!takesFocus) return all("th button", panel).find((button) => button.name === sortedBy)?.focus();
  panel.scrollTop = 0;
  one("#chosen").focus({ preventScroll: true });
}

const closePanel = () => go({ term: null, column: null, by: null, ...(viewOf(here()) !== "class" && { class: null }) });
const scrolled = new Map(), pageTitle = document.title;
let last = {};

function show(state) {
  if (meant(state)) return go(meant(state), true);
  const view = viewOf(state), inClass = view === "class" ? data.classes[classNamed(state.class)].name : null;
  const key = (...parts) => JSON.stringify(parts);
  const now = { place: key(view, inClass, "q" in state), rows: key(view, inClass, state.q, state.sort), panel: key(state.class, state.term, state.column) };
  if (last.place) scrolled.set(last.place, scrollY);
  if (now.rows !== last.rows) {
    all("main > .view").forEach((each) => (each.hidden = each.id !== view));
    all("nav a").forEach((tab) => (tab.ariaCurrent = (fieldsOf(tab.hash).view ?? "overview") === view ? "page" : null));
    all(".everywhere").forEach((each) => (each.hidden = !state.q));
    all(".everywhere a").forEach((each) => (each.href = address({ q: state.q }, {})));
    if (one("nav select")) one("nav select").selectedIndex = Math.max(all("nav option").findIndex((option) => fieldsOf(`#${option.value}`).class === inClass), 0);
    VIEWS[view](state);
  }
  showPanel(detailsOf(state, view), now.panel !== last.panel);
  if (now.place !== last.place && (last.place || view !== "overview")) {
    const top = one("main").offsetTop - one("nav").offsetHeight, isTyping = document.activeElement === one("#search");
    scrollTo(0, isTyping ? Math.min(scrollY, top) : (scrolled.get(now.place) ?? top));
    if (last.place && !panel.open && !one("nav").contains(document.activeElement)) one(`#${view}`).focus({ preventScroll: true });
  }
  picture.mark(termNamed(state.term));
  document.title = present([state.term ?? state.column, state.class, pageTitle]).join(" · ");
  last = now;
}

history.scrollRestoration = "manual";
panel.oncancel = one("#close").onclick = (event) => (event.preventDefault(), closePanel());
panel.addEventListener("click", (event) => event.target === panel && closePanel()); // the backdrop
document.addEventListener("keydown", (event) => event.key === "Escape" && panel.matches("[open]:not(:modal)") && closePanel());
isWide.onchange = () => panel.open && (panel.close(), showPanel(detailsOf(here(), viewOf(here())), true));
// Each arrow key changes the choice, and a run of them is one step in the history.
one("nav select")?.addEventListener("change", ({ target }) => go({ q: null, sort: null, term: null, column: null, class: null, ...fieldsOf(`#${target.value}`) }, here().view === "class"));
// A bar's address is written without the search that may have led to it.
one("#overview").addEventListener("click", (event) => {
  const chosen = event.target.closest("a.bar");
  if (chosen) chosen.hash = address({ q: here().q }, fieldsOf(chosen.hash));
});
openCounts().then(() => follow(show));
