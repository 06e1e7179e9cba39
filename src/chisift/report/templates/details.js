// What the panel shows of a term, and of a table's column.
/** Return a name that may be broken across lines after its separators. */
const named = (name) => element("bdi", name.split(/([_.]+)/).flatMap((piece, i) => (i % 2 && name.length > 16 ? [piece, element("wbr")] : piece)));
const link = (changes, ...children) => element("a", { href: address(changes) }, ...children);
const termLink = (c, term, text = data.names[term]) =>
  link({ class: data.classes[c]?.name, term: data.names[term], column: null }, named(text));
const columnLink = (name) => link({ column: name, term: null }, named(name));
const classLink = (name) => element("a", { href: address({ view: "class", class: name }, {}) }, named(name));
const remark = (...text) => element("p.remark", ...text);
const part = (title, ...children) => element("section", element("h3", title), ...children);
const rowHeading = (...text) => element("th.name", { scope: "row" }, ...text);
const headings = (titles) => element("thead", element("tr", titles.map((title) => element(title ? "th" : "td", { scope: "col" }, title))));
const marked = (log10, isRough) => pvalue(log10) + (isRough && log10 != null ? "*" : "");
const ROUGH = "* An expected count is under 5, so this p-value is only rough.";

function bar(share) {
  const made = element("i");
  made.style.width = `${100 * share || 0}%`;
  return element("span.track", made);
}

function figures(...items) {
  const item = ([title, value, note]) => element("div", element("dt", title), element("dd", value, note && element("small", note)));
  return element("dl.figures", items.filter((each) => each?.[1]).map(item));
}

function overall(name) {
  const row = rankedAs(name);
  const change = row?.alone != null ? `, alone ${number(row.alone)}` : "";
  return row && [data.isOrder ? "Taken" : "Over all classes", `#${grouped(row.rank)}`, `score ${number(row.score)}${change}`];
}

function verdict({ in_class: a, outside: b, in_rate, out_rate }) {
  const there = data.rival === null ? "outside it" : others();
  if (!a && !b) return "Found on neither side.";
  if (!a || !b) return a ? `▲ Found in this class, and never ${there}.` : `▼ Never found in this class, only ${there}.`;
  const times = number(Math.max(in_rate / out_rate, out_rate / in_rate), 3);
  if (times === "1") return `About as common in this class as ${there}.`;
  return in_rate > out_rate ? `▲ ${times} times as common in this class as ${there}.` : `▼ ${times} times rarer in this class than ${there}.`;
}

/** The counts that the measure read, each with what chance alone would give. */
function countsPart({ c, term, in_class: a, outside: b }) {
  const [size, rest] = sizesFor(c, term, data.readsSums ? "rows" : "size"), sums = data.sums && sides(c, term, "sums");
  const line = (title, observed) => {
    const expected = (margin) => ((observed[0] + observed[1]) * margin) / (size + rest);
    const cell = (margin, i) => element("td", element("b", number(observed[i])), element("small", `expected ${number(expected(margin))}`));
    return element("tr", rowHeading(title), [size, rest].map(cell));
  };
  const [has, lacks] = data.unit === "token" ? [`this ${data.noun}`, `other ${data.units}`] : ["rows with it", "rows without"];
  const lines = data.readsSums
    ? [line(data.noun === "term" ? "occurrences" : "sum of values", sums)]
    : [line(has, [a, b]), line(lacks, [Math.max(size - a, 0), Math.max(rest - b, 0)])];
  return part(
    data.isConditional ? "Counts" : "The counts behind the score",
    element("table", { id: "counts" }, headings(["", "in the class", others()]), element("tbody", lines)),
    remark(
      "Expected: if the class made no difference.",
      sums && !data.readsSums && ` The score also weighs its occurrences in the class: ${number(sums[0])}.`,
      data.isConditional && " The score allows for the covariates; these counts and the effect size do not.",
    ),
  );
}

function ratesPart(c, term) {
  const FIRST = 8, rates = data.classes.map(({ size }, k) => ({ k, count: valueIn(k, term), share: valueIn(k, term) / size || 0 }));
  rates.sort((a, b) => b.share - a.share);
  const line = ({ k, count, share }) => {
    const { name, size, shown } = data.classes[k];
    const sum = data.sums && data.unit === "row" && element("small", `sum ${number(valueIn(k, term, "sums"))}`);
    const cells = [bar(share / rates[0].share), rate(share), [element("small", `${number(count)} of ${number(size)}`), sum]];
    return element(k === c ? "tr.current" : "tr", rowHeading(shown ? termLink(k, term, name) : element("bdi", name)), cells.map((cell) => element("td", cell)));
  };
  const table = (some) => element("table.rates", element("tbody", some.map(line)));
  const isFirst = ({ k, count }, i) => rates.length <= 4 || (i < FIRST && count) || k === c;
  const rest = rates.filter((each, i) => !isFirst(each, i));
  const summary = `${counted(rest.length, "other class")}${rest[0]?.count ? "" : ", where it is never found"}`;
  return part(
    ["Rate in every class ", element("small", rateUnit())],
    table(rates.filter(isFirst)),
    rest.length > 0 && element("details", element("summary", summary), table(rest)),
  );
}

function passagesParts(row, term) {
  if (!data.passages) return [];
  const held = data.passages[term] ?? [];
  if (!held.length) return [part("Passages", remark("To stay small, the page quotes only the stronger terms of each class."))];
  const quote = ([before, match, after, classes]) => {
    const names = classes.filter((c) => c !== row?.c).map((c) => data.classes[c].name);
    return element("figure", element("blockquote", { dir: "auto" }, before, element("mark", match), after), names.length > 0 && element("figcaption", element("bdi", names.join(", "))));
  };
  const side = (id, title, isHere) => {
    const quotes = held.filter(([, , , classes]) => isHere(classes)).slice(0, 3).map(quote);
    return Object.assign(part(title, quotes.length ? quotes : remark("The page holds none from here.")), { id });
  };
  if (!row) return [side("inside", "Passages", () => true)];
  const isOutside = (classes) => (data.rival === null ? !classes.includes(row.c) : classes.includes(data.rival));
  return [
    row.in_class > 0 && side("inside", "Passages in the class", (classes) => classes.includes(row.c)),
    row.outside > 0 && side("outside", `Passages ${others()}`, isOutside),
  ];
}

/** The terms that share a point of the picture with this one. */
function twinsPart(row) {
  const MOST = 40, twins = rowsOfClass(row.c).filter((other) => other.term !== row.term && other.in_class === row.in_class && other.outside === row.outside);
  const more = twins.length > MOST && remark(`Search finds the other ${grouped(twins.length - MOST)}.`);
  return twins.length > 0 && part("At the same point", element("p.chips", twins.slice(0, MOST).map(({ c, term }) => termLink(c, term))), more);
}

function termDetails(c, term, isPictured) {
  const name = data.names[term], title = element("bdi", name);
  if (c < 0) {
    const total = data.unit && ["Rows that have it", number(data.counts[term]), rate(data.counts[term] / data.size)];
    return [title, [figures(overall(name), total), data.classes.length > 0 && ratesPart(c, term), ...passagesParts(null, term)]];
  }
  const row = rowOf(c, term), owner = data.columns?.[data.owners[term]].name;
  const interval = Number.isFinite(row.log_ratio_low) && `95%: ${signed(row.log_ratio_low)} to ${signed(row.log_ratio_high)}`;
  const depth = grouped(data.classes[c].scored.term.length);
  return [
    [title, element("small", " in "), classLink(row.class)],
    [
      data.unit && element(`p.verdict.${row.direction}`, verdict(row)),
      figures(
        ["Effect, log₂ ratio", signed(row.log_ratio), interval],
        ["Score", number(row.score), `#${row.rank} in this class${row.alone == null ? "" : `; alone ${number(row.alone)}`}`],
        ["p", marked(row.log10_p, row.low_expected), row.log10_q != null && `adjusted ${pvalue(row.log10_q)}`],
        !owner && overall(name),
      ),
      row.low_expected && row.log10_p != null && Object.assign(remark(ROUGH), { id: "rough" }),
      row.rank === null && remark(`The page holds scores only for the first ${depth} of this class's list.`),
      interval && !(row.in_class && row.outside) && remark("One count is 0, so the effect size adds a half to each."),
      owner !== undefined && element("p", "All the levels of ", columnLink(owner)),
      ...(data.unit ? [countsPart(row), ratesPart(c, term), ...passagesParts(row, term), isPictured && twinsPart(row)] : []),
    ],
  ];
}

function columnDetails(j) {
  const MOST = 200, { name, reading, levels: n } = data.columns[j], row = rankedAs(name);
  let terms = data.owners.flatMap((owner, term) => (owner === j && data.counts[term] ? [term] : []));
  if (terms.length > MOST) terms = terms.sort((a, b) => data.counts[b] - data.counts[a]).slice(0, MOST);
  const line = (title, total, countIn) => {
    const cell = ({ size }, c) => {
      const [share, usual] = [countIn(c) / total, size / data.size];
      const made = element("td", { title: `${number(countIn(c))} of ${number(total)}` }, rate(share), bar(share));
      made.style.setProperty("--usual", `${100 * usual}%`);
      return made;
    };
    return element("tr", rowHeading(title), element("td", number(total)), data.classes.map(cell));
  };
  const level = (term) => line(termLink(bestClass(term), term, data.levels[term]), data.counts[term], (c) => valueIn(c, term));
  const table = element(
    "table", { id: "levels" },
    headings(["", "rows", ...data.classes.map((each) => element("bdi", each.name))]),
    element("tbody", terms.map(level)),
    element("tfoot", line("all rows", data.size, (c) => data.classes[c].size)),
  );
  return [
    element("bdi", name),
    [
      element("p", `Read as ${reading}.`),
      row && figures(overall(name), ["p", marked(row.log10_p, row.low_expected), row.df != null && `${counted(row.df, "degree")} of freedom`]),
      row?.low_expected && remark(ROUGH),
      part(
        "Each class's share of the rows at each level",
        element("div.scroll", { tabIndex: 0 }, table),
        remark("A tick marks the class's share of all rows.", terms.length < n && ` These are the commonest ${grouped(terms.length)} of ${counted(n, "level")}.`),
      ),
    ],
  ];
}
