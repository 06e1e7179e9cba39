// What the panel shows of a term, and of a table's column.
/** Return a name that may be broken across lines after its separators, or anywhere in a word too long for one. */
function named(name) {
  const pieces = name.length > 16 ? name.match(/[^_.]{1,20}[_.]*|[_.]+/gsu) : [name];
  return element("bdi", name.includes(" ") && !/\S{21}/.test(name) ? name : pieces.flatMap((piece, i) => (i ? [element("wbr"), piece] : piece)));
}
const link = (changes, ...children) => element("a", { href: address(changes) }, ...children);
const termLink = (c, term, text = data.names[term]) =>
  link({ class: data.classes[c]?.name, term: data.names[term], column: null, by: null }, named(text));
const columnLink = (name) => link({ column: name, term: null, by: null }, named(name));
const classLink = (name) => element("a", { href: address({ view: "class", class: name }, {}) }, named(name));
const remark = (...text) => element("p.remark", ...text);
const part = (title, ...children) => element("section", element("h3", title), ...children);
const rowHeading = (...text) => element("th.name", { scope: "row" }, ...text);
const headings = (titles) => element("thead", element("tr", titles.map((title) => (title ? element("th", { scope: "col" }, title) : element("td")))));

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
  if (!row) return null;
  const whole = data.classNoun === "class" ? "Over all classes" : `Over the whole label${row.direction ? `: ${row.direction}` : ""}`;
  const title = !data.isOrder ? whole : row.taken == null ? "Turn of selection" : row.taken ? "Taken" : `Not among the first ${data.nTaken}`;
  return [title, `#${grouped(row.rank)}`, `score ${number(row.score)}${row.alone == null ? "" : `, alone ${number(row.alone)}`}`];
}

/** Say which way a term points. That is the library's direction, which the bare rates may not share. */
function verdict(row) {
  const { absent, in_class: a, outside: b, in_rate, out_rate, mean_in = in_rate, mean_out = out_rate } = row;
  const here = `in this ${data.classNoun}`, there = data.rival === null ? "outside it" : others();
  if (!a && !b) return "Found on neither side.";
  if (data.given && !isClear(row)) return `Given ${data.given}, no clear link with this ${data.classNoun}.`;
  if (data.given) return `${absent ? "▼" : "▲"} Given ${data.given}, ${absent ? "rarer" : "commoner"} ${here} than ${there}.`;
  if (!a || !b) return a ? `▲ Found ${here}, and never ${there}.` : `▼ Never found ${here}, only ${there}.`;
  const ratio = number(absent ? mean_out / mean_in : mean_in / mean_out, 3);
  if (ratio === "1") return `About as common ${here} as ${there}.`;
  if (row.mean_in != null) return `${absent ? "▼" : "▲"} Its mean is ${ratio} times ${absent ? "lower" : "higher"} ${here} than ${there}.`;
  return absent ? `▼ ${ratio} times rarer ${here} than ${there}.` : `▲ ${ratio} times as common ${here} as ${there}.`;
}

/** Say what the covariates or the groups do to a score. The cases are those of `Explained` in alone.py. */
function explanation({ explained, alone, score }) {
  const outcomes = [
    "Most of the link remains.",
    "The link is weaker than the bare counts suggest, and still clear.",
    "The bare counts point the other way.",
    "The bare counts hide this link.",
    data.isGrouped ? `The bare counts seem to show a link, but the rows of one ${data.groupNoun} are no separate evidence.` : `What the bare counts show may all be explained by ${data.given}.`,
    "Neither shows a clear link.",
  ];
  return element("p", { id: "explained" }, `Alone it scores ${number(alone)}, and given ${data.given}, ${number(score)}. ${outcomes[explained]}`);
}

/** The counts that the measure read, each with what chance alone would give. */
function countsPart(row) {
  const { c, in_class: a, outside: b } = row;
  const [size, rest] = data.readsSums ? rowsOf(c) : [row.size, row.rest];
  const line = (title, observed) => {
    const expected = (margin) => ((observed[0] + observed[1]) * margin) / (size + rest);
    const cell = (margin, i) => element("td", element("b", number(observed[i])), element("small", `expected ${number(expected(margin))}`));
    return element("tr", rowHeading(title), [size, rest].map(cell));
  };
  const [has, lacks] = data.unit === "token" ? [`this ${data.noun}`, `other ${data.unitNoun}s`] : ["rows with it", "rows without"];
  const lines = data.readsSums
    ? [line(data.noun === "term" ? "occurrences" : "sum of values", [row.in_sum, row.out_sum])]
    : [line(has, [a, b]), line(lacks, [Math.max(size - a, 0), Math.max(rest - b, 0)])];
  return part(
    data.given ? "Bare counts" : "The counts behind the score",
    element("table", { id: "counts" }, headings(["", `in the ${data.classNoun}`, others()]), element("tbody", lines)),
    remark(
      `Expected: if the ${data.classNoun} made no difference.`,
      row.in_sum != null && !data.readsSums && ` The score also weighs its occurrences in the class: ${number(row.in_sum)}.`,
      data.given && ` The score allows for ${data.given}; these counts and the rates below do not.`,
    ),
  );
}

function ratesPart(c, term) {
  const FIRST = 8, rates = data.classes.map((_, k) => countIn(k, term)).map(([count, size, low], k) => ({ k, count, size, low, share: count / size || 0 }));
  if (data.classNoun === "class") rates.sort((a, b) => (b.low ?? b.share) - (a.low ?? a.share) || b.share - a.share);
  const highest = Math.max(...rates.map(({ share }) => share));
  const line = ({ k, count, size, share }) => {
    const { name, results } = data.classes[k];
    const sum = results?.in_sum && data.unit === "row" && element("small", `sum ${number(rowOf(k, term).in_sum)}`);
    const cells = [bar(share / highest), rate(share), [element("small", `${number(count)} of ${number(size)}`), sum]];
    return element(k === c ? "tr.current" : "tr", rowHeading(results ? termLink(k, term, name) : element("bdi", name)), cells.map((cell) => element("td", cell)));
  };
  const table = (some) => element("table.rates", element("tbody", some.map(line)));
  const isFirst = ({ k, count }, i) => rates.length <= 4 || data.classNoun !== "class" || (i < FIRST && count) || k === c;
  const rest = rates.filter((each, i) => !isFirst(each, i));
  const summary = `${counted(rest.length, `other ${data.classNoun}`)}${rest[0]?.count ? "" : ", where it is never found"}`;
  return part(
    [`${data.given ? "Bare rate" : "Rate"} in every ${data.classNoun} `, element("small", rateUnit())],
    table(rates.filter(isFirst)),
    rest.length > 0 && element("details", element("summary", summary), table(rest)),
    rates.length > 2 && data.classNoun === "class" && remark("The order goes by the lower end of each rate's 95% interval."),
  );
}

function passagesParts(row, term) {
  if (!data.passages) return [];
  const held = data.passages[term] ?? [];
  if (!held.length) return [part("Passages", remark("To stay small, the page quotes only the stronger terms of each class."))];
  const quote = ([pieces, classes]) => {
    const names = classes.filter((c) => c !== row?.c).map((c) => data.classes[c].name);
    const text = pieces.map((piece, i) => (i % 2 ? element("mark", piece) : piece));
    return element("figure", element("blockquote", { dir: "auto" }, text), names.length > 0 && element("figcaption", element("bdi", names.join(", "))));
  };
  const side = (id, title, isHere) => {
    const quotes = held.filter(([, classes]) => isHere(classes)).slice(0, 3).map(quote);
    return Object.assign(part(title, quotes.length ? quotes : remark("The page holds none from here.")), { id });
  };
  if (!row) return [side("inside", "Passages", () => true)];
  const isOutside = (classes) => (data.rival === null ? !classes.includes(row.c) : classes.includes(data.rival));
  return [
    row.in_class > 0 && side("inside", `Passages in the ${data.classNoun}`, (classes) => classes.includes(row.c)),
    row.outside > 0 && side("outside", `Passages ${others()}`, isOutside),
  ];
}

/** The terms that share a point of the picture with this one. */
function twinsPart(row) {
  const MOST = 40, twins = rowsOfClass(row.c).filter((other) => other.term !== row.term && other.rows === row.rows && other.effect === row.effect && other.in_class === row.in_class);
  const more = twins.length > MOST && remark(`Search finds the other ${grouped(twins.length - MOST)}.`);
  return twins.length > 0 && part("At the same point", element("p.chips", twins.slice(0, MOST).map(({ c, term }) => termLink(c, term))), more);
}

/** The commonest words of a family such as refund*. Those that the page holds open. */
function membersPart(c, name) {
  if (!Object.hasOwn(data.members, name)) return null;
  const chip = (word) => (data.names.includes(word) ? termLink(c, data.names.indexOf(word)) : element("bdi", word));
  const words = data.members[name], chips = element("p.chips", { id: "members" }, words.map(chip));
  return part("Its commonest words", words.length ? chips : remark("Each of them is too rare to be named."));
}

function termDetails(c, term, isPictured) {
  const name = data.names[term], title = element("bdi", name);
  if (c < 0) {
    const total = data.unit && ["Rows that have it", number(data.counts[term]), rate(data.counts[term] / data.size)];
    return [title, [figures(overall(name), total), membersPart(c, name), ...passagesParts(null, term)]];
  }
  const row = rowOf(c, term), column = data.columnOf[term];
  const interval = row.effect_low != null && `95%: ${signed(row.effect_low)} to ${signed(row.effect_high)}`;
  const [inside, outside] = data.given && !column ? adjusted(row) : [], allowing = data.isGrouped ? `each ${data.groupNoun} counts once` : `given ${data.given}`;
  const lead = column
    ? [["Rows", number(row.rows)], [`Rate of ${row.class}`, percent(row.class_rate), data.given ? `not allowing for ${data.given}` : `${percent(row.usual_rate)} of ${data.allRows}`], ["Lift", times(row.lift), data.given && `not allowing for ${data.given}`]]
    : [
        [`Effect, log₂ ${data.effect === "log_ratio" ? "ratio" : "odds ratio"}`, signed(row.effect), interval],
        [row.mean_in != null ? "Means behind the effect" : "Rates behind the effect", inside && `${inside} against ${outside}`, `${data.unit === "token" ? `${rateUnit()}; ` : ""}${allowing}`],
      ];
  return [
    [title, element("small", " in "), classLink(row.class)],
    [
      data.unit && element(row.direction === "absent" ? "p.verdict.absent" : "p.verdict", verdict(row)),
      figures(
        ...lead,
        [data.given ? `Score given ${data.given}` : "Score", number(row.score), row.rank && `#${grouped(row.rank)} in this ${data.classNoun}`],
        [data.isMerged ? "p of the whole column" : "p", pvalue(row.log10_p), row.log10_q != null && `adjusted ${pvalue(row.log10_q)}`],
        !column && overall(name),
      ),
      row.groups_in != null && element("p", { id: "groups" }, `It is found in ${grouped(row.groups_in)} of ${counted(row.groups_in_all, data.groupNoun)} in the ${data.classNoun}, ${grouped(row.groups_out)} of ${grouped(row.groups_out_all)} ${others()}.`),
      data.given && explanation(row),
      row.score == null && remark(`Chance alone would not put it in this ${data.classNoun} even once, so its absence tells nothing.`),
      !column && !data.given && interval && !(row.in_class && row.outside) && remark("One count is 0, so the effect size rests on a correction. Go by its interval."),
      membersPart(c, name),
      column && element("p", "All the levels of ", columnLink(column.name)),
      ...(data.unit ? [row.score != null && countsPart(row), !column && ratesPart(c, term), ...passagesParts(row, term), isPictured && twinsPart(row)] : []),
    ],
  ];
}

/** Draw a column's levels, in the library's order, with each class's rate and lift. */
function drawLevels(box, column) {
  const classes = scoredClasses(), keyed = (c, what) => `${what} of ${data.classes[c].name}`;
  const rows = column.terms.map((term, place) => {
    const each = classes.map((c) => rowOf(c, term)), numbers = each.flatMap((row) => [...["", "_low", "_high"].map((end) => [keyed(row.c, "rate") + end, row[`class_rate${end}`]]), [keyed(row.c, "lift"), row.lift]]);
    return { term, place, each, level: data.levels[term], rows: data.counts[term], ...Object.fromEntries(numbers) };
  });
  const shown = ({ class_rate, usual_rate, lift }) => {
    const track = bar(class_rate);
    track.style.setProperty("--usual", `${100 * usual_rate}%`);
    return [element("b", percent(class_rate)), " ", element("small", times(lift)), track];
  };
  const columns = [
    { key: "level", title: "level", kind: "name", order: ["place", "place"], show: (row) => termLink(data.best[row.term], row.term, row.level) },
    { key: "rows", title: "rows" },
    ...classes.map((c, i) => ({ key: keyed(c, "rate"), title: data.classes[c].name, order: byLimits(keyed(c, "rate")), also: [keyed(c, "lift")], show: (row) => shown(row.each[i]) })),
  ];
  drawTable(box, columns, { found: rows }, `levels of ${column.name}`, "by");
  one(".scroll", box).tabIndex = 0;
}

function columnDetails(column) {
  const { name, reading, terms, size } = column, row = rankedAs(name), box = element("div", { id: "levels" });
  if (terms.length) drawLevels(box, column);
  const left = terms.length < size && ` The page holds ${grouped(terms.length)} of its ${counted(size, "level")}; the others are rare, or had no room.`;
  const meaning = `A rate is the ${data.classNoun}'s share of the level's rows. A tick marks its share of ${data.allRows}, and the lift (×) is the ratio of the two.${data.given ? ` Neither allows for ${data.given}.` : ""} Rates are sorted by the near end of their 95% intervals.`;
  return [
    element("bdi", name),
    [
      element("p", `Read as ${reading}.`),
      row && figures(overall(name), ["p", pvalue(row.log10_p), row.df != null && `${counted(row.df, "degree")} of freedom`]),
      row?.explained != null ? explanation(row) : row?.alone != null && remark(one("#alone-means").textContent),
      part("Rate and lift by level", box, remark(terms.length > 0 && meaning, left)),
    ],
  ];
}
