"use strict";
// What every page has: its address, a search, and tables. Users' text enters only as text nodes.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Make an element from "tag.class", perhaps some properties, and its children. */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  made.append(...present(children));
  return made;
}
const present = (children) => children.flat().filter((child) => child || child === 0);
const fill = (box, ...children) => box.replaceChildren(...present(children));

async function unpacked() {
  const text = atob(one("#data").textContent), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// ---- Numbers, as chisift.display writes them ----

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" }).format;
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

function number(value, digits = 4) {
  if (value == null || Number.isNaN(value)) return "";
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "-∞";
  if (size === 0 || (size >= 1000 && size < 1e15)) return grouped(value);
  const short = Number(value.toPrecision(digits));
  return size < 1e-4 || size >= 1e15 ? short.toExponential().replace(/e-(\d)$/, "e-0$1") : String(short);
}

const percent = (share) => (share == null || Number.isNaN(share) ? "" : `${number(100 * share, 3)}%`);

function pvalue(log10) {
  if (log10 == null) return "";
  if (log10 >= -3) return number(10 ** log10, 2);
  const exponent = Math.floor(log10);
  const [mantissa, carry] = (10 ** (log10 - exponent)).toExponential(1).split("e");
  return `${mantissa}e${exponent + Number(carry)}`;
}

// ---- The address holds the whole view ----

const fieldsOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const here = () => fieldsOf(location.hash);

/** Return the address of a changed view. A bare "#" would send the browser to the top of the page. */
function address(changes, from = here()) {
  const fields = Object.entries({ ...from, ...changes }).filter(([, value]) => value != null);
  return `#${String(new URLSearchParams(fields)) || "&"}`;
}

/** Go to a changed view. One that only refines the last takes its place in the history. */
function go(changes, refines = false) {
  location[refines ? "replace" : "assign"](location.href.split("#")[0] + address(changes));
}

/** Call `show` with the address, now and whenever it changes. */
function follow(show) {
  const search = one("#search");
  search.oninput = () => go({ q: search.value || null }, "q" in here() && search.value !== "");
  const top = () => (one("nav") ? one("main").offsetTop - one("nav").offsetHeight : search.getBoundingClientRect().top + scrollY - 8);
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    scrollTo(0, top());
    all("main :is(#unranked li, #classes h3 a, #found a, .table tbody a, .table .scroll:not(:has(a)))").find((each) => each.checkVisibility())?.focus();
  };
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
  const update = () => {
    if (search.value !== (here().q ?? "")) search.value = here().q ?? "";
    const { hash } = location; // which `show` may send on to another address
    show(here());
    if (search.value && search === document.activeElement) scrollTo(0, top()); // so that the matches are in sight
    document.body.dataset.shown = hash;
  };
  addEventListener("hashchange", update);
  all(".scripted").forEach((part) => part.classList.remove("scripted"));
  update();
}

// ---- Search ----

/** Return a name without case or accents, and with a space for each run of separators. */
function folded(text) {
  const plain = /^[\0-\x7f]*$/.test(text) ? text : text.normalize("NFKD").replace(/[\u0300-\u036f\ufe0f]/g, "");
  return plain.toLowerCase().replace(/[\s_\-./=:,'’]+/g, " ").trim();
}
const joined = (key) => key.replaceAll(" ", "");

/** Return whether a key holds a word: inside one of its own, or as several run together ("topup"). */
function holds(key, word) {
  if (key.includes(word) || !key.includes(" ")) return key.includes(word);
  return key.split(" ").some((_, i, words) => words.slice(i).join("").startsWith(word));
}

/** Return whether at most `edits` letters must be added, dropped, changed or swapped. */
function isNear(a, b, edits) {
  if (Math.abs(a.length - b.length) > edits) return false;
  let i = 0;
  while (i < a.length && a[i] === b[i]) i++;
  if (i === a.length && i === b.length) return true;
  if (edits === 0) return false;
  const after = (m, n) => isNear(a.slice(i + m), b.slice(i + n), edits - 1);
  return after(1, 1) || after(1, 0) || after(0, 1) || (a[i] === b[i + 1] && a[i + 1] === b[i] && after(2, 2));
}

/** Scripts that put no spaces between words, so that a query may be several terms. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/** Return the items that have every word in one of their folded keys, closest first; or else some that come near. */
function matching(items, keysOf, query = "") {
  const words = folded(query).split(" "), whole = words.join("");
  if (!whole) return { found: items };
  const tiers = [[], [], []];
  for (const item of items) {
    const keys = keysOf(item), key = joined(keys[0]);
    if (words.every((word) => keys.some((each) => holds(each, word)))) tiers[key === whole ? 0 : key.startsWith(whole) ? 1 : 2].push(item);
  }
  if (tiers.some((tier) => tier.length)) return { found: tiers.flat() };
  const edits = whole.length > 7 ? 2 : whole.length > 3 ? 1 : 0;
  const isStem = (key) => key.length >= Math.max(3, whole.length - 4) && whole.startsWith(key);
  const isPart = (key) => words.includes(key) || (UNSPACED.test(key) && whole.includes(key));
  const isClose = (key) => isPart(key) || isStem(key) || isNear(key, whole, edits);
  return { found: items.filter((item) => isClose(joined(keysOf(item)[0]))), near: true };
}

// ---- Tables ----

/** Return rows as a spreadsheet reads them. Text that it would run as a formula stays text. */
function delimited(columns, rows, separator) {
  const isFormula = (text) => /^'*(\s*[-+=@＝＋－＠].|[\t\r])/s.test(text);
  const isNumber = (text) => /^ *[-+](\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)? *$/.test(text);
  function cell(value) {
    if (typeof value !== "string") return typeof value === "boolean" ? String(value) : Number.isFinite(value) ? String(Number.isInteger(value) ? value : Number(value.toPrecision(12))) : "";
    const text = isFormula(value) && !isNumber(value) ? `'${value}` : value;
    return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }
  // A p-value is saved as it is shown, since it may be too small for a number.
  const keys = columns.flatMap(({ key, also = [] }) => [...(key === "log10_p" ? ["p"] : []), key, ...also]);
  return [keys, ...rows.map((row) => keys.map((key) => (key === "p" ? pvalue(row.log10_p) : row[key])))]
    .map((cells) => cells.map(cell).join(separator) + "\r\n")
    .join("");
}

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Sort by one key or, in the rows that lack it, by another. */
function sorted(rows, key, otherwise, sign) {
  const isBlank = (value) => value == null || Number.isNaN(value), of = (row) => (isBlank(row[key]) ? row[otherwise] : row[key]);
  const order = (a, b) => (typeof a === "string" ? byName(a, b) : a > b ? 1 : a < b ? -1 : 0);
  return rows.toSorted((a, b) => isBlank(of(a)) - isBlank(of(b)) || sign * order(of(a), of(b)));
}

/** The `order` of an estimate: by the near end of its interval, so that one from a few rows does not lead. */
const byLimits = (key) => [`${key}_high`, `${key}_low`];

/**
 * Fill a box with a table that can be sorted, copied and saved.
 * A column has a `key` of the rows and a `title`; perhaps a `kind` (name, or detail, which a narrow
 * table hides), a way to `show` a row, and keys that are `also` saved. It may `order` by other keys: one
 * for a rising order, and one for a falling. One without a title is only saved.
 * The table's `name` ends that of its file, and the field `sortedBy` of the address holds its order.
 */
function drawTable(box, columns, { found, near }, name, sortedBy = "sort") {
  const sort = here()[sortedBy] ?? "", key = sort.replace(/^-/, ""), sign = sort.startsWith("-") ? -1 : 1;
  const shown = columns.filter((column) => column.title);
  const rows = shown.some((column) => column.key === key) ? sorted(found, shown.find((column) => column.key === key).order?.[sign > 0 ? 0 : 1] ?? key, key, sign) : found;
  const [body, status] = [element("tbody"), element("span", { role: "status" })];
  const focused = box.contains(document.activeElement) && document.activeElement.name;

  function heading(column) {
    const rising = column.key === key ? sign < 0 : column.kind === "name" || column.rising;
    const onclick = () => go({ [sortedBy]: (rising ? "" : "-") + column.key }, true);
    const made = element("th", { scope: "col", className: column.kind ?? "" }, element("button", { name: column.key, onclick }, column.title));
    if (column.key === key) made.ariaSort = sign > 0 ? "ascending" : "descending";
    return made;
  }

  function line(row) {
    const content = (column) => column.show?.(row) ?? (column.kind === "name" ? row[column.key] : number(row[column.key]));
    const cells = shown.map((column) => element("td", { className: column.kind ?? "" }, content(column)));
    return element(row.recommended ? "tr.recommended" : "tr", cells);
  }

  function showMore() {
    const from = body.rows.length;
    body.append(...rows.slice(from, from + Math.min(50 + 3 * from, 1000)).map(line));
    const size = body.rows.length < rows.length ? `${grouped(body.rows.length)} of ${counted(rows.length, "row")}.` : `${counted(rows.length, "row")}.`;
    status.textContent = !rows.length ? "Nothing matches." : near ? `No exact match; these come near. ${size}` : size;
    more.hidden = body.rows.length === rows.length;
    if (from) one("a", body.rows[from])?.focus({ preventScroll: true });
  }

  function copy() {
    Promise.resolve(navigator.clipboard)
      .then((clipboard) => clipboard.writeText(delimited(columns, rows, "\t")))
      .then(() => `Copied ${counted(rows.length, "row")}.`, () => "This browser refused to copy. Save as CSV instead.")
      .then((said) => (status.textContent = said));
  }

  function save() {
    const href = URL.createObjectURL(new Blob(["\ufeff", delimited(columns, rows, ",")], { type: "text/csv" }));
    const page = decodeURIComponent(location.pathname.split("/").pop()).replace(/\.html?$/i, "") || "report";
    element("a", { href, download: `${page} ${name}.csv`.replace(/[\s<>:"/\\|?*]+/g, "-") }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  const more = element("button.action.more", { onclick: showMore }, "Show more");
  const actions = [element("button.action", { onclick: copy }, "Copy"), element("button.action", { onclick: save }, "Save as CSV")];
  const table = element("table", element("thead", element("tr", shown.map(heading))), body);
  fill(box, element("div.toolbar", status, rows.length > 0 && actions), rows.length > 0 && element("div.scroll", { tabIndex: -1 }, table), more);
  showMore();
  if (focused) all("th button", box).find((button) => button.name === focused)?.focus();
}
