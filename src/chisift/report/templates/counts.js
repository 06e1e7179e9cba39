// The counts that the page holds (see holdings.py), and the little that is derived from them.
// A term is a position in `data.names`; a class is one in `data.classes`.
let data;

async function openCounts() {
  data = await unpacked();
  for (const each of data.classes) {
    for (let i = 1; i < each.terms.length; i++) each.terms[i] += each.terms[i - 1];
    each.places = new Map(each.scored.term.map((term, place) => [term, place]));
  }
  data.ranked = data.ranked.map((row) => ({ ...row, key: folded(row.feature) }));
}

const keys = [];
const keyOf = (term) => (keys[term] ??= folded(data.names[term]));
const rankedAs = (name) => data.ranked.find((row) => row.feature === name);

/** Return a class's `counts` or `sums` of a term. */
function valueIn(c, term, quantity = "counts") {
  const { terms, [quantity]: values } = data.classes[c];
  let [low, high] = [0, terms.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (terms[middle] < term) low = middle + 1;
    else high = middle;
  }
  return terms[low] === term ? values[low] : 0;
}

/** Return a term's values in a class and in what that is compared with. */
function sides(c, term, quantity = "counts") {
  const inside = valueIn(c, term, quantity);
  return [inside, data.rival === null ? Math.max(data[quantity][term] - inside, 0) : valueIn(data.rival, term, quantity)];
}

/** Return the `size` or the `rows` of a class and of what that is compared with. */
function sizesOf(c, quantity = "size") {
  const own = data.classes[c][quantity];
  return [own, data.rival === null ? data[quantity] - own : data.classes[data.rival][quantity]];
}

/** Return those sizes as a term's test has them: without its column's missing rows, if they are left out. */
function sizesFor(c, term, quantity) {
  const hole = data.holes?.[data.owners[term]] ?? term, missing = hole === term ? [0, 0] : sides(c, hole);
  return sizesOf(c, quantity).map((size, side) => size - missing[side]);
}

/** Return log₂ of the ratio of two rates, and Katz's 95% interval: chisift.scoring.effects.log_ratios. */
function logRatio(a, b, size, rest) {
  if (!size || !rest || !(a + b)) return [NaN, NaN, NaN];
  if (!a || !b) [a, b, size, rest] = [a + 0.5, b + 0.5, size + 1, rest + 1];
  const ratio = Math.log2(a / size / (b / rest));
  const margin = (1.959963984540054 * Math.sqrt(Math.max(1 / a - 1 / size + 1 / b - 1 / rest, 0))) / Math.LN2;
  return [ratio, ratio - margin, ratio + margin];
}

/** Return all that is known of a term in a class, under the names of the library's columns. */
function rowOf(c, term) {
  const { name, scored, places } = data.classes[c], place = places.get(term);
  const [a, b] = data.unit ? sides(c, term) : [], [size, rest] = sizesFor(c, term);
  const [log_ratio, log_ratio_low, log_ratio_high] = data.unit ? logRatio(a, b, size, rest) : [];
  const isAbsent = place === undefined ? a * rest < b * size : scored.absent[place];
  return {
    c, term, class: name, feature: data.names[term], chosen: place < data.listed,
    rank: place === undefined ? null : place + 1,
    score: scored.score[place], alone: scored.alone[place], log10_p: scored.log10_p[place], log10_q: scored.log10_q[place],
    low_expected: place === undefined ? null : Boolean(scored.rough[place]),
    direction: isAbsent ? "absent" : "present",
    in_class: a, outside: b, in_rate: a / size, out_rate: b / rest, log_ratio, log_ratio_low, log_ratio_high,
  };
}

/** Return a class's rows: the scored ones in order, then its other terms and those it clearly lacks. */
function rowsOfClass(c) {
  const each = data.classes[c], [size, rest] = sizesOf(c);
  if (each.everything) return each.everything;
  const has = new Set(each.terms), unscored = [];
  for (let term = 0; data.unit && term < data.names.length; term++) {
    // Where a class lacks a term that is not expected in it even once, there is nothing to tell.
    if (!each.places.has(term) && (has.has(term) || (sides(c, term)[1] * size) / rest >= 1)) unscored.push(rowOf(c, term));
  }
  unscored.sort((a, b) => b.in_class - a.in_class);
  return (each.everything = [...each.scored.term.map((term) => rowOf(c, term)), ...unscored]);
}

/** Return the class that a term marks best: by its score where it has one, or else by its effect. */
function bestClass(term) {
  let [best, most] = [-1, [-1, 0]];
  data.classes.forEach(({ places, scored, shown }, c) => {
    if (!shown) return;
    const place = places.get(term), [a, b] = data.unit ? sides(c, term) : [0, 0];
    const isScored = place !== undefined && !scored.absent[place];
    const merit = isScored ? [1, scored.score[place]] : [0, a ? logRatio(a, b, ...sizesOf(c))[1] : -Infinity];
    if (merit[0] > most[0] || (merit[0] === most[0] && merit[1] > most[1])) [best, most] = [c, merit];
  });
  return best;
}

/** Write a rate in the unit that suits what was counted. */
function rate(share) {
  if (Number.isNaN(share)) return "";
  return data.unit === "row" ? `${number(100 * share, 3)}%` : number(1e4 * share, 3);
}
const rateUnit = () => (data.unit === "row" ? "share of rows" : `per 10,000 ${data.units}`);
const signed = (value) => (Number.isFinite(value) ? (value > 0 ? "+" : "") + value.toFixed(2) : number(value)).replace("-", "−");
const others = () => (data.rival === null ? "outside" : `in ${data.classes[data.rival].name}`);
