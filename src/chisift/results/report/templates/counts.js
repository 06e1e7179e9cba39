// The counts and scores that the page holds: see holdings.py. No statistic is worked out here.
// A term is a position in `data.names`; a class is one in `data.classes`.
let data;

async function openCounts() {
  data = await unpacked();
  for (const each of data.classes) each.rankOf = new Map(each.listed.map((term, i) => [term, each.ranks[i]]));
  for (const each of data.classes) each.lowOf = new Map(each.lowOf);
  data.columnOf = [];
  data.columns?.forEach((column) => column.terms.forEach((term) => (data.columnOf[term] = column)));
  data.ranked = data.ranked.map((row) => ({ ...row, key: folded(bare(row.feature)) }));
}

/** Return a name or a query without the column that leads a term of a table's text, as in "body: refund". */
function bare(name) {
  const prefix = data.prefixes.find((each) => name?.length > each.length && name.toLowerCase().startsWith(each.toLowerCase()));
  return prefix ? name.slice(prefix.length) : name;
}

const keys = [];
const keyOf = (term) => (keys[term] ??= folded(bare(data.names[term])));
/** Whether a link is clear, by its case of `Explained` in alone.py. */
const isClear = ({ explained }) => explained == null || explained < 4;
const rankedAs = (name) => data.ranked.find((row) => row.feature === name);
const scoredClasses = () => data.classes.flatMap((each, c) => (each.results ? [c] : []));
/** The rows in a class, and those that it is compared with. */
const rowsOf = (c) => [data.classes[c].rows, data.classes[data.rival]?.rows ?? data.rows - data.classes[c].rows];

/** Return all that is known of a term in a class, under the names of the library's columns. */
function rowOf(c, term) {
  const { name, results, resultOf, rankOf } = data.classes[c];
  const row = { c, term, class: name, feature: data.names[term], rank: rankOf.get(term) ?? null, result: resultOf[term] };
  for (const key in results) row[key] = results[key][row.result];
  row.direction = !isClear(row) ? null : row.absent ? "absent" : "present";
  if (!data.unit) return row;
  row.outside ??= data.counts[term]; // a blank result
  row.rows = row.in_class + row.outside;
  if (!data.given) [row.in_rate, row.out_rate] = [row.in_class / row.size, row.outside / row.rest];
  [row.effect, row.effect_low, row.effect_high] = ["", "_low", "_high"].map((end) => row[data.effect + end]);
  [row.class_rate, row.usual_rate] = [row.in_class / row.rows, row.size / (row.size + row.rest)];
  if (data.readsSums && !data.given) [row.mean_in, row.mean_out] = rowsOf(c).map((n, i) => [row.in_sum, row.out_sum][i] / n);
  [row.lift, row.lift_low, row.lift_high] = [row.class_rate, row.class_rate_low, row.class_rate_high].map((each) => each / row.usual_rate);
  return row;
}

/** Return a term's count in a class, what that is out of, and its rate's lower limit. A rival's is what the others have outside. */
function countIn(c, term) {
  const row = rowOf(c === data.rival ? scoredClasses()[0] : c, term);
  return c === data.rival ? [row.outside, row.rest] : [row.in_class, row.size, data.classes[c].lowOf.get(row.in_class)];
}

/** Return a class's rows: its list, and then the other terms, those that it has more of first. */
function rowsOfClass(c) {
  const each = data.classes[c];
  if (each.everything) return each.everything;
  const others = data.names.map((_, term) => rowOf(c, term)).filter((row) => row.rank === null && row.score !== null);
  others.sort((a, b) => a.absent - b.absent || Math.abs(b.score) - Math.abs(a.score));
  return (each.everything = [...each.listed.map((term) => rowOf(c, term)), ...others]);
}

const rate = (share) => (data.unit === "row" ? percent(share) : number(1e4 * share, 3));
const rateUnit = () => (data.unit === "row" ? "share of rows" : `per 10,000 ${data.unitNoun}s`);
const signed = (value) => (value == null ? "" : ((value > 0 ? "+" : "") + value.toFixed(2)).replace("-", "−"));
const times = (value) => (Number.isFinite(value) ? `×${value.toFixed(2)}` : "");
const others = () => (data.rival === null ? "outside" : `in ${data.classes[data.rival].name}`);
/** The rates or the means that an adjusted effect comes from, in the class and outside it. A model has none. */
const adjusted = (row) => (row.mean_in != null ? [number(row.mean_in, 3), number(row.mean_out, 3)] : row.in_rate != null ? [rate(row.in_rate), rate(row.out_rate)] : []);
