// The table of a comparison. A search picks out its methods on the charts too.
unpacked().then(({ rows, metrics }) => {
  const name = (row) => [...row.method.split(/(?<=:)|(?=\+)/).flatMap((part) => [part, element("wbr")]), ...row.marks.map((mark) => element("span.tag", mark))];
  const score = (key) => (row) => [row[key].toFixed(3), element("small", ` ± ${row[`${key}_se`].toFixed(3)}`)];
  const columns = [
    { key: "method", title: "method", kind: "name", show: name },
    { key: "k", title: "features" },
    ...Object.entries(metrics).map(([key, title]) => ({ key, title, show: score(key), also: [`${key}_se`] })),
    { key: "recommended" },
  ];
  follow(({ q }) => {
    const exact = rows.filter((row) => row.method === q);
    const result = exact.length ? { found: exact } : matching(rows, (row) => [folded(row.method)], q);
    drawTable(one("#settings .table"), columns, result, "settings");
    for (const part of all("[data-method]")) {
      part.classList.toggle("faint", !result.found.some((row) => row.method === part.dataset.method));
      if (part.matches("a")) part.href = address({ q: q === part.dataset.method ? null : part.dataset.method });
    }
  });
});
