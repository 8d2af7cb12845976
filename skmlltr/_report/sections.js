// The page's sections. A view is a goal, its choice, and what several sections need of them.

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const small = (words) => element("small", {}, words);
const badge = (words, tone) => element("span", { class: `badge ${tone}` }, words);
const VERDICT_WORDS = { ship: "Ship", keep: "Keep", unclear: "Unclear" };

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

function showTile(id, title, value, ...notes) {
  byId(id).replaceChildren(
    element("dt", {}, title),
    element("dd", {}, element("strong", {}, value), ...notes.map(small)),
  );
}

function showSummary({ goal, choice, name, baseline }) {
  const { verdict, gain, limits } = choice.certificate;
  const { primary } = goal;
  showVerdict(verdict, ...verdictWords(choice, goal, name));
  if (gain) {
    const share = gain.base ? `${betterBy(gain.amount / Math.abs(gain.base))}: ` : "";
    const interval = `${percent(gain.confidence)} interval: ${amountRange(gain.interval, primary)}`;
    const levels = `${share}${figure(gain.reached, primary)}, against ${figure(gain.base, primary)} for ${rankingName(baseline, goal)}`;
    showTile(
      "gain",
      `${unitOf(primary)}${verdict === "keep" ? `, with ${name}` : ""}`,
      amountWords(gain.amount, primary),
      interval,
      levels,
    );
  } else {
    showTile(
      "gain",
      unitOf(primary),
      figure(primaryLevels(goal, [choice.picks])[0].mean, primary),
      "There is nothing to compare it with.",
    );
  }

  const nHolding = limits.filter(({ status }) => status === "holds").length;
  const tightest = limits[argmin(limits.map(({ slack, level }) => slack.spare(level) / slack.rounding))];
  if (limits.length === 1) {
    const worst = Number.isFinite(tightest.slack.margin(tightest.level))
      ? levelWords(tightest, worstOf(tightest))
      : "unknown";
    const title = `${labelName(tightest.limit.label)}${placeWords(tightest)}`;
    showTile(
      "kept",
      title,
      levelWords(tightest, tightest.reached),
      `At worst: ${worst}`,
      `It ${KIND_WORDS[tightest.limit.kind]} ${limitAmount(tightest.limit)}`,
    );
  } else if (limits.length) {
    const closest = `${labelName(tightest.limit.label)}${placeWords(tightest)}, ${levelWords(tightest, tightest.reached)}`;
    showTile("kept", "limits that hold", `${nHolding} of ${limits.length}`, `The tightest: ${closest}`);
  } else {
    showTile("kept", "limits", "None", "Add one below.");
  }

  const size = choice.certificate.abTestSize;
  if (size === null || verdict === "keep") {
    showTile("test", "A/B test", "None", gain ? "There is no model worth testing." : "Its size depends on the gain.");
  } else {
    const units = `${data.nUsers ? "users" : "searches"} on each side`;
    showTile(
      "test",
      "A/B test",
      Math.round(size).toLocaleString("en", { maximumSignificantDigits: 2, roundingMode: "halfEven" }),
      units,
      "would show this gain 4 times in 5",
    );
  }
}

function showWarnings({ goal, choice, row }) {
  const lines = [];
  const warned = range(data.models.length)
    .filter((at) => data.models[at].warning)
    .sort((a, b) => (b === row) - (a === row));
  for (const [warning, own] of Map.groupBy(warned, (at) => data.models[at].warning)) {
    lines.push(
      `${listed(own.map((at) => isolated(data.models[at].name) + (at === row ? " (shown above)" : "")))}: ${warning}`,
    );
  }
  for (const label of range(data.labels.length).filter((at) => data.axes[at].confounded)) {
    lines.push(
      `The log cannot tell whether ${labelName(label)} comes from a result or from its place on the page, so its figures are a guess.`,
    );
  }
  for (const label of data.references.length ? limitedLabels(goal).filter((at) => data.earlier[at] !== null) : []) {
    const [{ amount, base }] = changesOf(label, [choice.picks], EVERY_SEGMENT, data.references[0][1]);
    const since = (1 + data.earlier[label]) * (1 + amount / Math.abs(base)) - 1;
    lines.push(
      `Losses add up from one release to the next. Since the first model of this line, ${labelName(label)} is ${betterBy(since)}.`,
    );
  }
  const flattered = choice.certificate.limits.filter(
    ({ slack }) => !slack.exact && slack.standardError < slack.bias && slack.bias < slack.mean,
  );
  for (const label of new Set(flattered.map(({ limit }) => limit.label))) {
    lines.push(`These searches may make ${labelName(label)} look better than it is. Its worst case allows for that.`);
  }
  byId("own-warnings").replaceChildren(...lines.map((line) => element("li", {}, line)));
  byId("warnings").hidden = !byId("warnings").querySelector("li");
}

function showLimits({ goal, choice, name }) {
  const { limits } = choice.certificate;
  const tones = { broken: ["Broken", "keep"], unclear: ["Not sure", "unclear"], holds: ["Holds", "ship"] };
  const rank = ({ status }) => Object.keys(tones).indexOf(status);
  const rows = limits
    .toSorted((a, b) => rank(a) - rank(b))
    .map((record) => {
      const { limit, segments, reference, slack, level } = record;
      const about = [counted(sampleOf(segments, axisOf(limit)).count, "search", "searches")];
      if (reference !== null) about.push(`against ${rankingName(reference, goal)}`);
      if (limit.place === "each" && segments.length > 1) about.push(segments.map(segmentName).join(", "));
      const worst = Number.isFinite(slack.margin(level)) ? levelWords(record, worstOf(record)) : "unknown";
      return {
        cells: [
          [limitWords(record), small(about.join(" · "))],
          [levelWords(record, record.reached)],
          [worst],
          [badge(...tones[record.status])],
        ],
      };
    });
  byId("limits").hidden = !limits.length;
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
    bar.append(
      element("i", { style: `left: ${low}%; width: ${high - low}%` }),
      element("b", { style: `left: ${at(change.amount)}%` }),
    );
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
    return { cells: [[isolated(name), small(counted(size, "search", "searches"))], ...cells] };
  });
  const sentences = noun
    ? primaryFirst(goal).map((label) => element("p", { class: "losses" }, lossSentence(label, rows, noun)))
    : [];
  return element(
    "div",
    { class: "breakdown" },
    element("h3", {}, title),
    ...sentences,
    table(["", ...changeTitles(goal)], lines),
  );
}

function segmentRows({ choice, baseline }) {
  const sizeOf = (segment) => Math.max(...figures.counts[segment]);
  const shown = range(data.segments.length).filter((segment) => sizeOf(segment) >= MIN_QUERIES);
  const confidence = bonferroni(shown.length, USUAL_INTERVAL);
  return shown
    .sort((a, b) => sizeOf(b) - sizeOf(a))
    .map((segment) => ({
      name: segmentName(segment),
      size: sizeOf(segment),
      changes: data.labels.map((_, label) =>
        figures.counts[segment][label] < MIN_QUERIES
          ? null
          : changesOf(label, [choice.picks], [segment], baseline, confidence)[0],
      ),
    }));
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
    if (row < 0)
      parts.push(
        element("p", { class: "note" }, `${title}: there are no figures for a model that differs by ${SEGMENT}.`),
      );
    else
      parts.push(
        breakdownOf(title, breakdown.column === "time" ? "period" : "segment", storedRows(breakdown, row), goal),
      );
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
  const rows = range(data.models.length)
    .sort((a, b) => merits[b] - merits[a])
    .map((at) => {
      const standing = misses[at].length ? `Risks ${missedWords(misses[at])}` : "Keeps every limit";
      return {
        cells: [[isolated(data.models[at].name)], ...columns.map((column) => column[at]), [standing]],
        isCurrent: at === row,
      };
    });
  byId("models-table").replaceChildren(table(["Model", ...changeTitles(goal), "Limits"], rows));
}

// Both commands are for the one model of the verdict.
function showCommands({ goal, choice, row, name }) {
  const file = data.select.length ? "chosen.skmlltr" : data.models[row]?.file;
  const engine = byId("engine").value;
  const exporting = [
    ["skmlltr", "export", file],
    ["--to", engine],
    ["--out", `model-${engine}${data.engines[engine]}`],
  ];
  const commands = {
    select: data.inNotebook ? selectCall(goal) : data.select.length ? selectCommand(goal, file) : [],
    export: file && engine ? exporting.map((words) => words.map(shellWord).join(" ")) : [],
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
    return {
      cells: [[title], [figure(record.base ?? NaN, axis)], [figure(record.reached, axis)], [interval], [level]],
    };
  });
  byId("bounds").replaceChildren(
    rows.length ? table(["Limit", "Reference", "Reached", "One-sided bounds", "Level"], rows) : "",
  );
}
