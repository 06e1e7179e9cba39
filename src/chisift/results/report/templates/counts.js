// The counts and scores that the page holds: see holdings.py. No statistic is worked out here.
// A term is a position in `data.names`; a class is one in `data.classes`.
let data;

async function openCounts() {
  data = await unpacked();
  for (const each of data.classes) each.rankOf = new Map(each.listed.map((term, i) => [term, each.ranks[i]]));
  data.columnOf = [];
  data.columns?.forEach((column) => column.terms.forEach((term) => (data.columnOf[term] = column)));
  data.ranked = data.ranked.map((row) => ({ ...row, key: folded(row.feature) }));
}

const keys = [];
const keyOf = (term) => (keys[term] ??= folded(data.names[term]));
const rankedAs = (name) => data.ranked.find((row) => row.feature === name);
const scoredClasses = () => data.classes.flatMap((each, c) => (each.results ? [c] : []));
/** The rows in a class, and those that it is compared with. */
const rowsOf = (c) => [data.classes[c].rows, data.classes[data.rival]?.rows ?? data.rows - data.classes[c].rows];

/** Return all that is known of a term in a class, under the names of the library's columns. */
function rowOf(c, term) {
  const { name, results, resultOf, rankOf } = data.classes[c];
  const row = { c, term, class: name, feature: data.names[term], rank: rankOf.get(term) ?? null, result: resultOf[term] };
  for (const key in results) row[key] = results[key][row.result];
  row.direction = row.clear === 0 ? null : row.absent ? "absent" : "present";
  if (!data.unit) return row;
  row.outside ??= data.counts[term]; // a blank result
  [row.rows, row.in_rate, row.out_rate] = [row.in_class + row.outside, row.in_class / row.size, row.outside / row.rest];
  [row.class_rate, row.usual_rate] = [row.in_class / row.rows, row.size / (row.size + row.rest)];
  if (data.readsSums) [row.mean_in, row.mean_out] = rowsOf(c).map((n, i) => [row.in_sum, row.out_sum][i] / n);
  row.lift = row.class_rate / row.usual_rate;
  return row;
}

/** Return a term's count in a class, and what that is out of. A rival's is what the others have outside. */
function countIn(c, term) {
  const row = rowOf(c === data.rival ? scoredClasses()[0] : c, term);
  return c === data.rival ? [row.outside, row.rest] : [row.in_class, row.size];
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
