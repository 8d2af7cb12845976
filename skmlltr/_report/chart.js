// Every candidate's gain against what it gives up, and why it was not chosen.

const MARGIN = { left: 52, right: 24, top: 10, bottom: 26 };
const MOST_WHISKERS = 30; // more candidates get a band
const STRETCH = 0.02; // a share's axis is even up to here, and shrinks beyond, so that the whole curve fits
const SHARE_TICKS = [0, 0.02, 0.1, 0.5, 0.05, 0.01, 0.2, 1, 0.005, 0.002, 0.001]; // the first get room first

function evenTicks(low, high, count) {
  const rough = (high - low) / count || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step) - first + 1).map((at) => Number(((first + at) * step).toPrecision(12)));
}

function scaleOf(values, from, to, warp = (value) => value) {
  const warped = values.filter(Number.isFinite).map(warp);
  const pad = 0.05 * (Math.max(...warped) - Math.min(...warped)) || 0.01;
  const low = Math.min(...warped) - pad;
  const high = Math.max(...warped) + pad;
  const scale = (value) => from + ((to - from) * (Math.min(Math.max(warp(value), low), high) - low)) / (high - low);
  return Object.assign(scale, { low, high, covers: (value) => low < warp(value) && warp(value) < high });
}

// How far a ranking has gone towards breaking `limit`. A relative limit is read as a share.
function acrossOf(limit) {
  const segments = Number.isInteger(limit.place) ? [limit.place] : EVERY_SEGMENT;
  const levelAt = (picks) => meanOf({ limit, segments }, picks);
  const [reference] = referencesFor(limit.label);
  const base = isRelative(limit) && reference !== undefined ? levelAt(everywhere(reference)) : 0;
  const sign = signOf(limit);
  const position = (level) => (-sign * (level - base)) / (Math.abs(base) || 1);
  const words = (x) => (base ? betterBy(-x) : figure(-sign * x, axisOf(limit)));
  const line = { max_drop: limit.amount, min_gain: -limit.amount }[limit.kind] ?? position(limit.amount);
  const where = Number.isInteger(limit.place) ? placeWords({ limit, segments }) : "";
  const title = `${base ? labelName(limit.label) : unitOf(axisOf(limit))}${where}`;
  return { isShare: base !== 0, of: (picks) => position(levelAt(picks)), position, words, line, title };
}

// For each candidate, the checks that it fails if it is used for every search.
function missesOf({ checks, levels }) {
  const rows = slackRows(checks, CANDIDATE_PICKS);
  const misses = rows.map((slacks) => checks.filter((check, at) => !slacks[at].holds(levels.get(check))));
  // A ladder is climbed only up to its first failure.
  const failure = misses.findIndex((own) => own.length);
  const isCut = data.ladder && failure >= 0 && levels.get(misses[failure][0]) !== null;
  return misses.map((own, at) => (isCut && at > failure && !own.length ? misses[failure] : own));
}

function missedWords(misses) {
  const subjects = [...new Set(misses.map(subjectWords))];
  return listed(subjects.length > 3 ? [...subjects.slice(0, 2), `${subjects.length - 2} others`] : subjects);
}

function pointsOf(view, limit, across) {
  const { goal, choice, misses, baseline } = view;
  const changes = baseline === null ? [] : changesOf(goal.primary, CANDIDATE_PICKS, EVERY_SEGMENT, baseline);
  const gainAt = (picks, change) =>
    change ?? { amount: meritsOf(goal, primaryLevels(goal, [picks]))[0], interval: [NaN, NaN] };
  const points = CANDIDATE_PICKS.map((picks, at) => {
    const isOwn = misses[at].some((check) => check.limit.label === limit.label);
    const kind = misses[at].length ? (isOwn ? "fails" : "fails-other") : "passes";
    const why = misses[at].length
      ? `It is not sure to keep the limit on ${missedWords(misses[at])}.`
      : "It keeps every limit.";
    const name = data.models[at] ? isolated(data.models[at].name) : "This option";
    return { x: across.of(picks), ...gainAt(picks, changes[at]), kind, why, name, misses: misses[at] };
  });
  const isKept = choice.certificate.verdict === "keep";
  const chosen = {
    x: across.of(choice.picks),
    ...gainAt(choice.picks, choice.certificate.gain),
    name: isKept ? "The nearest" : "The choice",
    kind: isKept ? "chosen nearest" : "chosen",
    why: view.row < 0 ? `It is bolder in one ${SEGMENT} than in another, so it is none of the other points.` : "",
  };
  return { points, chosen };
}

function bandOf(points, x, y) {
  const front = [];
  for (const point of points.toSorted((a, b) => a.x - b.x || b.amount - a.amount)) {
    if (!front.length || point.amount > front.at(-1).amount) front.push(point);
  }
  const edge = (end) =>
    front
      .filter(({ interval }) => interval.every(Number.isFinite))
      .map((point) => `${x(point.x)},${y(point.interval[end])}`);
  return svg("polygon", { class: "interval band", points: [...edge(1), ...edge(0).reverse()].join(" ") });
}

function acrossTicks(across, x) {
  const shares = SHARE_TICKS.flatMap((share) => [share, -share]);
  const ticks = [];
  for (const tick of across.isShare ? shares : evenTicks(x.low, x.high, 6)) {
    if (x.covers(tick) && ticks.every((other) => Math.abs(x(other) - x(tick)) > 64)) ticks.push(tick);
  }
  return ticks;
}

const svgLine = (name, x1, y1, x2, y2) => svg("line", { class: name, x1, y1, x2, y2 });
const svgText = (name, x, y, words) => svg("text", { class: name, x, y }, words);

// The grid, the ticks and the limit's line. With `isChange`, the upright axis is measured from a baseline.
function axesOf({ x, y, right, bottom }, across, primary, isChange) {
  const nodes = [];
  const format = {
    notation: "compact",
    maximumSignificantDigits: 4,
    signDisplay: isChange ? "exceptZero" : "negative",
  };
  for (const tick of evenTicks(y.low, y.high, 6)) {
    const number = (data.axes[primary].sign * tick).toLocaleString("en", format);
    nodes.push(svgLine(tick ? "grid" : "zero", MARGIN.left, y(tick), right, y(tick)));
    nodes.push(svgText("end", MARGIN.left - 8, y(tick) + 4, number.replace("-", "\u2212")));
  }
  for (const tick of acrossTicks(across, x)) {
    nodes.push(svgLine("zero", x(tick), bottom, x(tick), bottom + 5));
    nodes.push(svgText("middle", x(tick), bottom + 19, across.words(tick).replace(/\.?0+%/, "%")));
  }
  if (!Number.isFinite(across.line)) return nodes;
  const at = x(across.line);
  const hasRoom = at <= right - 80; // for the words, to the right of the line
  nodes.push(svg("rect", { class: "beyond", x: at, y: MARGIN.top, width: right - at, height: bottom - MARGIN.top }));
  nodes.push(svgLine("limit", at, MARGIN.top, at, bottom));
  nodes.push(svgText(hasRoom ? "limit" : "limit end", hasRoom ? at + 6 : at - 6, MARGIN.top + 14, "your limit"));
  return nodes;
}

function showLegend({ goal, baseline }, limit, points, chosen) {
  const ofKind = (kind) => points.filter((point) => point.kind === kind);
  const otherMisses = ofKind("fails-other").flatMap(({ misses }) => misses);
  const keys = [[chosen.kind, chosen.name]];
  if (baseline !== null) keys.push(["origin", rankingName(baseline, goal)]);
  if (ofKind("passes").length) keys.push(["passes", "Keeps every limit"]);
  if (ofKind("fails").length) keys.push(["fails", `Risks the limit on ${labelName(limit.label)}`]);
  if (otherMisses.length) keys.push(["fails-other", `Risks the limit on ${missedWords(otherMisses)}`]);
  if (baseline !== null) keys.push(["band", `${percent(USUAL_INTERVAL)} interval`]);
  const itemOf = ([kind, words]) => element("li", {}, element("i", { class: `key ${kind}` }), words);
  byId("legend").replaceChildren(...keys.map(itemOf));
}

// Rings and describes one point: the choice, and then any that the pointer or the arrow keys pick.
function followPointer({ goal, baseline }, { x, y }, across, points, chosen) {
  const chart = byId("chart");
  const ring = chart.appendChild(svg("circle", { class: "ring", r: 10 }));
  const stops = [chosen, ...points].sort((a, b) => a.x - b.x);
  let current;
  function pick(point) {
    current = point;
    filled(ring, { cx: x(point.x), cy: y(point.amount) });
    const interval = baseline === null ? "" : ` (${amountRange(point.interval, goal.primary)})`;
    const gain = `${amountWords(point.amount, goal.primary)} ${unitOf(goal.primary)}${interval}`;
    byId("readout").textContent = `${point.name}: ${gain}; ${across.title} ${across.words(point.x)}. ${point.why}`;
  }
  pick(chosen);
  chart.onpointermove = chart.onpointerdown = ({ clientX, clientY }) => {
    const box = chart.getBoundingClientRect();
    const distances = stops.map((point) => Math.hypot(box.x + x(point.x) - clientX, box.y + y(point.amount) - clientY));
    pick(stops[argmin(distances)]);
  };
  chart.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    pick(stops[stops.indexOf(current) + step] ?? current);
  };
}

function drawChart(view, limit) {
  const { goal, choice, baseline } = view;
  const chart = byId("chart");
  const width = chart.clientWidth || 640;
  const height = Math.min(330, Math.max(240, 0.55 * width));
  const across = acrossOf(limit);
  const { points, chosen } = pointsOf(view, limit, across);
  const origin = baseline === null ? null : { x: across.of(everywhere(baseline)), amount: 0, interval: [] };
  const every = [...points, chosen, origin].filter(Boolean);
  const heights = every.flatMap((point) => [point.amount, ...point.interval]);
  const warp = across.isShare ? (share) => Math.asinh(share / STRETCH) : undefined;
  const right = width - MARGIN.right;
  const bottom = height - MARGIN.bottom;
  const x = scaleOf([...every.map((point) => point.x), across.line], MARGIN.left, right, warp);
  const y = scaleOf(heights, bottom, MARGIN.top);
  const whisker = (name, { x: at, interval }) =>
    interval.every(Number.isFinite) ? [svgLine(name, x(at), y(interval[0]), x(at), y(interval[1]))] : [];
  const dot = (name, point, r) => svg("circle", { class: name, cx: x(point.x), cy: y(point.amount), r });

  const nodes = axesOf({ x, y, right, bottom }, across, goal.primary, Boolean(origin));
  const isFew = points.length <= MOST_WHISKERS;
  nodes.push(...(isFew ? points.flatMap((point) => whisker("interval", point)) : [bandOf(points, x, y)]));
  nodes.push(...points.map((point) => dot(`point ${point.kind}`, point, isFew ? 5 : 2.8)));
  if (origin) nodes.push(svg("path", { class: "origin", d: `M${x(origin.x)},${y(0) - 7} l7,7 -7,7 -7,-7z` }));
  const record = choice.certificate.limits.find((one) => one.limit === limit && limit.place !== "each");
  const marks = whisker("", chosen);
  const level = y(chosen.amount);
  if (record) marks.push(svgLine("", x(chosen.x), level, x(across.position(worstOf(record))), level));
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
  chart.replaceChildren(...nodes, svg("g", { class: chosen.kind }, ...marks, dot("", chosen, 7)));

  byId("up").textContent = `${origin ? "Change in " : ""}${unitOf(goal.primary)}`;
  const stretched = `Change in ${across.title}, with small changes drawn wider`;
  byId("across").textContent = across.isShare ? stretched : across.title;
  showLegend(view, limit, points, chosen);
  followPointer(view, { x, y }, across, points, chosen);
}
