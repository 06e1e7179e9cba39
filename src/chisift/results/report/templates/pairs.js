// The table of pairs. A search picks out their heat maps too.
unpacked().then((data) => {
  const rows = data.rows.map((row, i) => ({ ...row, rank: i + 1, map: one(`#pair-${i + 1}`) }));
  const open = (map) => (map.scrollIntoView(), one(".scroll", map).focus({ preventScroll: true }));
  const name = (row) => {
    const text = [element("bdi", String(row.first)), " × ", element("bdi", String(row.second))];
    return row.map ? element("a", { href: address({ pair: row.rank }), onclick: () => open(row.map) }, text) : text;
  };
  const columns = [
    { key: "rank", title: "#", rising: true },
    { key: "first", title: "pair", kind: "name", show: name, also: ["second"] },
    { key: "score", title: "score", kind: "detail", also: ["df"] },
    { key: "log10_p" },
    { key: "log10_q", title: "adjusted p", rising: true, show: (row) => pvalue(row.log10_q) },
    { key: "segment", title: "segment", kind: "name detail", show: (row) => row.segment },
    { key: "class", title: "class", kind: "name detail", show: (row) => String(row.class) },
    { key: "rows", title: "rows", kind: "detail" },
    { key: "class_rate", title: "rate", show: (row) => percent(row.class_rate) },
    { key: "expected_rate", title: "expected", show: (row) => percent(row.expected_rate) },
  ];
  let opened;
  follow(({ q, pair }) => {
    const result = matching(rows, (row) => [folded(String(row.first)), folded(String(row.second))], q);
    drawTable(one("#pairs .table"), columns, result, "pairs");
    for (const row of rows) if (row.map) row.map.hidden = !result.found.includes(row);
    const map = pair !== opened && rows[pair - 1]?.map;
    if (map) open(map);
    opened = pair;
  });
});
