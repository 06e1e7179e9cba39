// A class's terms on a canvas: frequency across, effect size up. Terms with the same numbers share a point.
const picture = (() => {
  const [canvas, tip, ring] = ["canvas", "#tip", "#ring"].map((part) => one(part, one("#picture")));
  const EDGE = { left: 46, right: 12, top: 26, bottom: 42 }, REACH = 24;
  let rows, points = [], found, cursor, opened;

  function pointsOf(rows) {
    const byCounts = new Map();
    for (const row of rows) {
      if (row.effect == null) continue;
      const key = `${row.in_class} ${row.outside} ${row.effect}`;
      if (!byCounts.has(key)) byCounts.set(key, { rows: [], across: Math.log10(row.in_class + row.outside), up: row.effect });
      byCounts.get(key).rows.push(row);
    }
    return [...byCounts.values()];
  }

  /** Return the range of some values and the function that lays it between two pixels. */
  function scale(values, from, to, margin) {
    const low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0) - margin;
    const high = values.reduce((a, b) => Math.max(a, b), values[0] ?? 0) + margin;
    return [low, high, (value) => from + ((value - low) / (high - low)) * (to - from)];
  }

  function drawAxes(pen, colour, width, height) {
    const [right, bottom] = [width - EDGE.right, height - EDGE.bottom];
    const [least, most, x] = scale(points.map((point) => point.across), EDGE.left, right, 0.12);
    const [low, high, y] = scale([0, ...points.map((point) => point.up)], bottom, EDGE.top, 0.6);
    const rule = (name, ...box) => ((pen.fillStyle = colour(name)), pen.fillRect(...box));
    const write = (text, align, ...at) => (Object.assign(pen, { textAlign: align, fillStyle: colour("soft") }), pen.fillText(text, ...at));
    const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
    const stride = Math.ceil((most - least) / 6);
    for (let power = Math.floor(least); power <= most; power += stride) {
      for (const tick of most - least < 2.5 ? [1, 2, 5] : [1]) {
        const at = power + Math.log10(tick);
        if (at < least || at > most) continue;
        rule("line", Math.round(x(at)), EDGE.top, 1, bottom - EDGE.top);
        write(short(tick * 10 ** power), "center", x(at), bottom + 12);
      }
    }
    const base = high - low > 10 ? 10 : 2, step = Math.log2(base);
    for (let power = Math.ceil(low / step); power * step <= high; power++) {
      rule(power ? "line" : "soft", EDGE.left, Math.round(y(power * step)), right - EDGE.left, 1);
      write(power ? (power > 0 ? "×" : "÷") + short(base ** Math.abs(power)) : "same", "right", EDGE.left - 6, y(power * step));
    }
    const what = data.effect === "log_ratio" ? `rate in the ${data.classNoun} against ${others()}` : `odds ratio for the ${data.classNoun}`;
    write(`↑ ${what}${data.given ? `, given ${data.given}` : ""}`, "left", 0, 9, width);
    write(`${data.unit === "row" ? "rows that have it" : "occurrences"}, in all →`, "right", right, bottom + 32);
    for (const point of points) [point.x, point.y] = [x(point.across), y(point.up)];
  }

  function drawMark(pen, { x, y }, radius, isAbsent) {
    pen.beginPath();
    if (isAbsent) [[-1.2, -0.9], [1.2, -0.9], [0, 1.3]].forEach(([dx, dy]) => pen.lineTo(x + dx * radius, y + dy * radius));
    else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  /** Name the marked points, best first, wherever there is room beside them. */
  function drawLabels(pen, colour, marked, width, height) {
    const taken = marked.map(({ x, y }) => [x - 6.5, y - 4, 13, 8]);
    const isFree = ([x, y, w, h]) =>
      x >= EDGE.left && x + w <= width && y >= EDGE.top - 8 && y + h <= height - EDGE.bottom &&
      !taken.some(([X, Y, W, H]) => x < X + W && X < x + w && y < Y + H && Y < y + h);
    Object.assign(pen, { textAlign: "left", fillStyle: colour("ink"), strokeStyle: colour("card"), lineWidth: 3, lineJoin: "round" });
    for (const point of marked.slice(0, 80)) {
      const letters = [...point.first.feature], text = letters.slice(0, 24).join("") + (letters.length > 24 ? "…" : "");
      const w = pen.measureText(text).width;
      const spots = [[7, -7], [-w - 7, -7], [-w / 2, -19], [-w / 2, 6], [4, -18], [4, 4], [-w - 4, -18], [-w - 4, 4]];
      point.label = spots.map(([dx, dy]) => [point.x + dx, point.y + dy, w, 14]).find(isFree);
      if (!point.label) continue;
      taken.push(point.label);
      for (const paint of ["strokeText", "fillText"]) pen[paint](text, point.label[0], point.label[1] + 7);
    }
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
    if (!width || !rows) return;
    const style = getComputedStyle(canvas), colour = (name) => style.getPropertyValue(`--${name}`);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `12px ${style.fontFamily}`, textBaseline: "middle" });
    drawAxes(pen, colour, width, height);
    for (const point of points) {
      const first = point.rows.find((row) => (found ? found.has(row) : row.rank !== null));
      Object.assign(point, { isMarked: Boolean(first), first: first ?? point.rows[0], label: null });
    }
    Object.assign(pen, { fillStyle: colour("soft"), globalAlpha: points.length > 300 ? 0.3 : 0.55 });
    for (const point of points) if (!point.isMarked) drawMark(pen, point, points.length > 300 ? 2 : 3, false);
    pen.globalAlpha = 1;
    const marked = points.filter((point) => point.isMarked);
    for (const point of marked) {
      pen.fillStyle = colour(point.first.direction === "absent" ? "absent" : "accent");
      drawMark(pen, point, marked.length > 200 ? 2.5 : 4, point.first.direction === "absent");
    }
    drawLabels(pen, colour, marked, width, height);
    pointAt(null);
  }

  /** Ring a point and say what it is. Without one, the ring rests on the term that is open. */
  function pointAt(point) {
    const ringed = point ?? points.find((each) => each.rows.some((row) => row.term === opened));
    [cursor, ring.hidden, tip.hidden, canvas.style.cursor] = [ringed, !ringed, !point, point ? "pointer" : ""];
    if (ringed) ring.style.translate = `${ringed.x}px ${ringed.y}px`;
    if (!point) return;
    const { first, rows } = point, [inside, outside] = data.given && adjusted(first).length ? adjusted(first) : [number(first.in_class), number(first.outside)];
    const counts = `${inside} in the ${data.classNoun}, ${outside} ${others()}`;
    fill(tip, element("b", element("bdi", first.feature)), rows.length > 1 && ` and ${grouped(rows.length - 1)} more`, element("small", counts));
    const left = Math.max(0, Math.min(point.x - tip.offsetWidth / 2, canvas.clientWidth - tip.offsetWidth));
    tip.style.translate = `${left}px ${point.y > 70 ? point.y - tip.offsetHeight - 14 : point.y + 14}px`;
  }

  function cheapest(cost, limit) {
    let best = null;
    for (const point of points) if (cost(point) < limit) [best, limit] = [point, cost(point)];
    return best;
  }

  function under({ offsetX: x, offsetY: y }) {
    const isOn = ([X, Y, W, H]) => x >= X && x <= X + W && y >= Y && y <= Y + H;
    return cheapest((point) => (point.label && isOn(point.label) ? -4 : Math.hypot(point.x - x, point.y - y) - 3 * point.isMarked), REACH);
  }

  const open = (point) => point && go({ term: point.first.feature, column: null, by: null });
  canvas.onpointermove = (event) => event.pointerType === "mouse" && pointAt(under(event));
  canvas.onpointerleave = canvas.onblur = () => pointAt(null);
  canvas.onclick = (event) => open(under(event));
  canvas.onfocus = () => canvas.matches(":focus-visible") && pointAt(cursor ?? points[0]);
  canvas.onkeydown = (event) => {
    const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    const from = cursor ?? points[0];
    if (!from || event.altKey || event.metaKey || (dx === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    if (dx === undefined) return open(from);
    const cost = ({ x, y }) => {
      const [ahead, aside] = [(x - from.x) * dx + (y - from.y) * dy, (x - from.x) * dy - (y - from.y) * dx];
      return ahead > 0 ? ahead + 2 * Math.abs(aside) : Infinity;
    };
    pointAt(cheapest(cost, Infinity) ?? from);
  };
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

  return {
    /** Draw a class's rows. Those that a search found, or else the chosen ones, stand out. */
    show(ofClass, searched) {
      if (ofClass !== rows) [rows, points] = [ofClass, pointsOf(ofClass)];
      found = searched && new Set(searched);
      draw();
    },
    mark(term) {
      opened = term;
      pointAt(null);
    },
  };
})();
