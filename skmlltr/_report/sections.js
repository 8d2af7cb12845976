// The page's sections. A view is a goal, its choice, and what several sections need of them.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, ...children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, ...content) => filled(document.createElement(tag), ...content);
const svg = (tag, ...content) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...content);
const small = (words) => element("small", {}, words);
const badge = (words, tone) => element("span", { class: `badge ${tone}` }, words);
const verdictBadge = (verdict) => badge({ ship: "Ship", keep: "Keep", unclear: "Unclear" }[verdict], verdict);

// A row is {cells, isCurrent}, and a cell is a list of texts and nodes.
function table(titles, rows) {
  const cellOf = (content, at) =>
    element(at ? "td" : "th", at ? { "data-title": titles[at] } : { scope: "row" }, ...content);
  const rowOf = ({ cells, isCurrent }) => element("tr", isCurrent ? { class: "current" } : {}, ...cells.map(cellOf));
  const head = element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title)));
  const attributes = titles.length > 6 ? { class: "stacked" } : {};
  return element("table", attributes, element("thead", {}, head), element("tbody", {}, ...rows.map(rowOf)));
}

// By how much a label is better than under `reference`, for each row of picks.
function changesOf(label, rows, segments, reference, confidence = USUAL_INTERVAL) {
  const check = { limit: { kind: "min_gain", label, amount: 0 }, segments, reference };
  const base = meanOf(check, everywhere(reference));
  return slacksOf(check, rows).map((slack) => changeOf(slack.mean, slack.halfWidth(confidence), base));
}

// More is better in a change, even where the label is minimised.
const changeOf = (amount, margin, base) => ({ amount, interval: [amount - margin, amount + margin], base });

function viewOf(goal) {
  const choice = certify(goal);
  const row = CANDIDATE_PICKS.findIndex((picks) => String(picks) === String(choice.picks));
  const name = data.models[row] ? isolated(data.models[row].name) : "the new model";
  return { goal, choice, row, name, misses: missesOf(choice), baseline: choice.certificate.gain?.reference ?? null };
}

function showVerdict(verdict, headline, reason) {
  document.body.dataset.verdict = verdict;
  byId("headline").textContent = headline;
  byId("reason").textContent = reason;
}

// A tile is its title, its figure and any notes.
function showTile(id, [title, value, ...notes]) {
  const figureAndNotes = element("dd", {}, element("strong", {}, value), ...notes.map(small));
  byId(id).replaceChildren(element("dt", {}, title), figureAndNotes);
}

function gainTile({ goal, choice, name, baseline }) {
  const { verdict, gain } = choice.certificate;
  const { primary } = goal;
  if (!gain) {
    const level = primaryLevels(goal, [choice.picks])[0].mean;
    return [unitOf(primary), figure(level, primary), "There is nothing to compare it with."];
  }
  const title = `${unitOf(primary)}${verdict === "keep" ? `, with ${name}` : ""}`;
  const interval = `${percent(gain.confidence)} interval: ${amountRange(gain.interval, primary)}`;
  const share = gain.base ? `${betterBy(gain.amount / Math.abs(gain.base))}: ` : "";
  const levels = `${figure(gain.reached, primary)}, against ${figure(gain.base, primary)}`;
  return [title, amountWords(gain.amount, primary), interval, `${share}${levels} for ${rankingName(baseline, goal)}`];
}

function limitsTile({ limits }) {
  if (!limits.length) return ["limits", "None", "Add one below."];
  const tightest = limits[argmin(limits.map(({ slack, level }) => slack.spare(level) / slack.rounding))];
  const subject = subjectWords(tightest);
  const reached = levelWords(tightest, tightest.reached);
  if (limits.length === 1) return [subject, reached, `At worst: ${worstWords(tightest)}`, `It ${askedWords(tightest)}`];
  const nHolding = limits.filter(({ status }) => status === "holds").length;
  return ["limits that hold", `${nHolding} of ${limits.length}`, `The tightest: ${subject}, ${reached}`];
}

function testTile({ verdict, gain, abTestSize }) {
  if (abTestSize === null || verdict === "keep") {
    return ["A/B test", "None", gain ? "There is no model worth testing." : "Its size depends on the gain."];
  }
  const size = Math.round(abTestSize).toLocaleString("en", { maximumSignificantDigits: 2, roundingMode: "halfEven" });
  const [one, many] = data.nUsers ? ["user", "users"] : ["search", "searches"];
  return ["A/B test", size, `${size === "1" ? one : many} on each side`, "would show this gain 4 times in 5"];
}

function showSummary(view) {
  const { certificate } = view.choice;
  showVerdict(certificate.verdict, ...verdictWords(view.choice, view.goal, view.name));
  showTile("gain", gainTile(view));
  showTile("kept", limitsTile(certificate));
  showTile("test", testTile(certificate));
  byId("status").replaceChildren(verdictBadge(certificate.verdict), byId("reason").textContent);
}

function showWarnings({ goal, choice, row }) {
  const lines = [];
  const warned = range(data.models.length).filter((at) => data.models[at].warning);
  warned.sort((a, b) => (b === row) - (a === row));
  for (const [warning, own] of Map.groupBy(warned, (at) => data.models[at].warning)) {
    const names = own.map((at) => isolated(data.models[at].name) + (at === row ? " (shown above)" : ""));
    lines.push(`${listed(names)}: ${warning}`);
  }
  for (const label of range(data.labels.length).filter((at) => data.axes[at].confounded)) {
    lines.push(`The ${confoundedWords(labelName(label))}, so its figures are a guess.`);
  }
  for (const label of data.references.length ? limitedLabels(goal).filter((at) => data.earlier[at] !== null) : []) {
    const [{ amount, base }] = changesOf(label, [choice.picks], EVERY_SEGMENT, data.references[0][1]);
    const since = (1 + data.earlier[label]) * (1 + amount / Math.abs(base)) - 1;
    const total = `Since the first model of this line, ${labelName(label)} is ${betterBy(since)}.`;
    lines.push(`Losses add up from one release to the next. ${total}`);
  }
  const { limits, gain } = choice.certificate;
  const isBiased = (slack, most) => !slack.exact && slack.standardError < slack.bias && slack.bias < most;
  const flattered = limits.filter(({ slack }) => isBiased(slack, slack.mean)).map(({ limit }) => limit.label);
  if (gain && isBiased(gain.slack, Infinity)) flattered.push(goal.primary);
  for (const label of new Set(flattered)) {
    lines.push(`These searches may make ${labelName(label)} look better than it is. Its worst case allows for that.`);
  }
  byId("own-warnings").replaceChildren(...lines.map((line) => element("li", {}, line)));
  byId("warnings").hidden = !byId("warnings").querySelector("li");
}

function showLimits({ goal, choice, name }) {
  const tones = { broken: ["Broken", "keep"], unclear: ["Not sure", "unclear"], holds: ["Holds", "ship"] };
  const rank = ({ status }) => Object.keys(tones).indexOf(status);
  const worstFirst = choice.certificate.limits.toSorted((a, b) => rank(a) - rank(b));
  const rows = worstFirst.map((record) => {
    const { limit, segments, reference, reached, status } = record;
    const about = [searches(sampleOf(segments, axisOf(limit)).count)];
    if (reference !== null) about.push(`against ${rankingName(reference, goal)}`);
    if (limit.place === "each" && segments.length > 1) about.push(segments.map(segmentName).join(", "));
    const title = [limitWords(record), small(about.join(" · "))];
    return { cells: [title, [levelWords(record, reached)], [worstWords(record)], [badge(...tones[status])]] };
  });
  byId("limits").hidden = !rows.length;
  byId("limits-title").textContent = `Does ${name} keep the limits?`;
  byId("limits-table").replaceChildren(table(["Limit", "Estimate", "At worst", "Result"], rows));
}

// The primary label is in its own units first, and the others are shares.
function changeCell(change, label, goal) {
  if (!change) return [small("too few searches")];
  const { amount, interval, base } = change;
  const inUnits = label === goal.primary || !base;
  const words = inUnits ? amountWords(amount, label) : betterBy(amount / Math.abs(base));
  const share = label === goal.primary && base ? ` (${betterBy(amount / Math.abs(base))})` : "";
  const ends = inUnits ? amountRange(interval, label) : between(interval, (end) => betterBy(end / Math.abs(base)));
  // Only the primary label's loss is red, since another's may be well within its limit.
  const loss = label === goal.primary ? "worse" : "sure";
  const tone = interval[0] > 0 ? "better" : interval[1] < 0 ? loss : "";
  return [element("span", { class: `change ${tone}` }, words), share, small(ends)];
}

const primaryFirst = ({ primary }) => [primary, ...range(data.labels.length).filter((label) => label !== primary)];
const changeTitles = (goal) =>
  primaryFirst(goal).map((label) => (label === goal.primary ? unitOf(label) : labelName(label)));

function gainBar(change, reach) {
  const at = (value) => 50 + (50 * Math.min(Math.max(value, -reach), reach)) / reach;
  const bar = element("span", { class: "bar", "aria-hidden": "true" });
  if (change?.interval.every(Number.isFinite)) {
    const [low, high] = change.interval.map(at);
    bar.append(element("i", { style: `left: ${low}%; width: ${high - low}%` }));
    bar.append(element("b", { style: `left: ${at(change.amount)}%` }));
  }
  return bar;
}

// A row is {name, size, changes}, with a change or null for each label.
function breakdownOf(title, noun, rows, goal) {
  const ends = rows.flatMap(({ changes }) => changes[goal.primary]?.interval ?? []);
  const reach = Math.max(...ends.filter(Number.isFinite).map(Math.abs)) || 1;
  const lines = rows.map(({ name, size, changes }) => {
    const cells = primaryFirst(goal).map((label) => changeCell(changes[label], label, goal));
    cells[0].unshift(gainBar(changes[goal.primary], reach));
    return { cells: [[isolated(name), small(searches(size))], ...cells] };
  });
  const sentenceOn = (label) => element("p", { class: "losses" }, lossSentence(label, rows, noun));
  const heading = [element("h3", {}, title), ...(noun ? primaryFirst(goal).map(sentenceOn) : [])];
  return element("div", { class: "breakdown" }, ...heading, table(["", ...changeTitles(goal)], lines));
}

function segmentRows({ choice, baseline }) {
  const sizeOf = (segment) => Math.max(...figures.counts[segment]);
  const shown = range(data.segments.length).filter((segment) => sizeOf(segment) >= MIN_QUERIES);
  shown.sort((a, b) => sizeOf(b) - sizeOf(a));
  const confidence = bonferroni(shown.length, USUAL_INTERVAL);
  return shown.map((segment) => {
    const hasEnough = (label) => figures.counts[segment][label] >= MIN_QUERIES;
    const changeIn = (label) => changesOf(label, [choice.picks], [segment], baseline, confidence)[0];
    const changes = data.labels.map((_, label) => (hasEnough(label) ? changeIn(label) : null));
    return { name: segmentName(segment), size: sizeOf(segment), changes };
  });
}

function storedRows({ names, sizes, levels, changes }, row) {
  const changeAt = (at, label) => {
    const [difference, margin] = changes[row][at][label];
    return Number.isNaN(difference) ? null : changeOf(data.axes[label].sign * difference, margin, levels[at][label]);
  };
  return names.map((name, at) => ({
    name,
    size: sizes[at],
    changes: data.labels.map((_, label) => changeAt(at, label)),
  }));
}

function showBreakdowns(view) {
  const { goal, choice, row, name, baseline } = view;
  byId("where").hidden = baseline === null;
  if (baseline === null) return;
  const changes = data.labels.map((_, label) => changesOf(label, [choice.picks], EVERY_SEGMENT, baseline)[0]);
  changes[goal.primary] = choice.certificate.gain;
  const parts = [breakdownOf("Overall", "", [{ name: "All searches", size: data.nQueries, changes }], goal)];
  const segments = segmentRows(view);
  if (segments.length) parts.push(breakdownOf(`By ${SEGMENT}`, "segment", segments, goal));
  for (const breakdown of data.breakdowns) {
    const title = `By ${isolated(breakdown.column)}`;
    const noun = breakdown.column === "time" ? "period" : "segment";
    const note = `${title}: there are no figures for a model that differs by ${SEGMENT}.`;
    if (row < 0) parts.push(element("p", { class: "note" }, note));
    else parts.push(breakdownOf(title, noun, storedRows(breakdown, row), goal));
  }
  byId("where-title").textContent = `Where ${name} gains and loses`;
  byId("where-base").textContent = rankingName(baseline, goal);
  byId("breakdowns").replaceChildren(...parts);
}

function showModels({ goal, choice, row, misses, baseline }) {
  byId("models").hidden = data.models.length < 2;
  if (data.models.length < 2) return;
  const columns = primaryFirst(goal).map((label) => {
    if (baseline === null) return data.candidates.map((ranking) => [figure(figures.means[label][ranking], label)]);
    const changes = changesOf(label, CANDIDATE_PICKS, EVERY_SEGMENT, baseline);
    if (label === goal.primary && row >= 0) changes[row] = choice.certificate.gain;
    return changes.map((change) => changeCell(change, label, goal));
  });
  const merits = meritsOf(goal, primaryLevels(goal, CANDIDATE_PICKS));
  const bestFirst = range(data.models.length).sort((a, b) => merits[b] - merits[a]);
  const rows = bestFirst.map((at) => {
    const standing = misses[at].length ? `Risks ${missedWords(misses[at])}` : "Keeps every limit";
    const cells = [[isolated(data.models[at].name)], ...columns.map((column) => column[at]), [standing]];
    return { cells, isCurrent: at === row };
  });
  byId("models-table").replaceChildren(table(["Model", ...changeTitles(goal), "Limits"], rows));
}

// Both commands are for the one model of the verdict.
function showCommands({ goal, choice, row, name }) {
  const file = data.select.length ? "chosen.skmlltr" : data.models[row]?.file;
  const engine = byId("engine").value;
  const exported = `model-${engine}${data.engines[engine]}`;
  const commands = {
    select: data.inNotebook ? selectCall(goal) : data.select.length ? selectCommand(goal, file) : [],
    export: file && engine ? shellPieces(["skmlltr", "export", file], ["--to", engine], ["--out", exported]) : [],
  };
  for (const [id, pieces] of Object.entries(commands)) {
    const offered = choice.certificate.verdict === "keep" ? [] : pieces;
    byId(id).replaceChildren(...offered.flatMap((piece, at) => [at ? " " : "", element("span", {}, piece)]));
    byId(id).closest(".step").hidden = !offered.length;
  }
  for (const node of document.querySelectorAll(".model-name")) node.textContent = name;
  byId("commands").hidden = !byId("commands").querySelector(".step:not([hidden])");
}

function showTechnical({ choice }) {
  const rows = choice.certificate.limits.map((record) => {
    const axis = axisOf(record.limit);
    const title = `${limitWords(record)} (${data.axes[axis].measure})`;
    const level = record.level === null ? "none" : fixed(record.level, 4);
    const interval = between(record.interval, (end) => figure(end, axis));
    const levels = [record.base ?? NaN, record.reached].map((mean) => [figure(mean, axis)]);
    return { cells: [[title], ...levels, [interval], [level]] };
  });
  const titles = ["Limit", "Reference", "Reached", "One-sided bounds", "Level"];
  byId("bounds").replaceChildren(rows.length ? table(titles, rows) : "");
}
