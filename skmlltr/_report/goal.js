// The controls' state is all text, as typed. This turns it into a goal, an address and a command.

const LIMIT_FIELDS = ["label", "kind", "amount", "place"];
const PLACES = ["all", ...(data.segments.length ? ["each", ...range(data.segments.length).map(String)] : [])];
const LABELS = range(data.labels.length).map(String);
const CONFIDENCES = [...new Set(["0.8", "0.9", "0.95", "0.99", "none", data.opening.confidence])].sort();

function kindsFor(label) {
  const kinds = data.axes.filter((axis) => axis.label === data.labels[label]).flatMap((axis) => axis.kinds);
  return kinds.filter((kind) => !isRelative({ kind }) || referencesFor(label).length || isBar({ kind, label }));
}

// A gain that is asked of the primary label is no limit. It raises the bar of "ship".
const isBar = ({ kind, label, place = "all" }, primary = data.opening.primary) =>
  kind === "min_gain" && String(label) === String(primary) && place === "all";

function typedNumber(limit) {
  const typed = limit.amount.trim().replace("\u2212", "-");
  const text = isRelative(limit) ? typed.replace(/\s*%$/, "") : typed;
  const about = `The limit on ${labelName(limit.label)}`;
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new Refusal(`${about} could mean ${text.replace(",", "")} or ${text.replace(",", ".")}. Type one of these.`);
  }
  const number = /^[-+]?[\d.,]+(e[-+]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(number))
    throw new Refusal(`${about} needs a number, such as 2.5. Type one, or remove the limit.`);
  return number;
}

// Goal.read refuses the same amounts.
function readLimit(typed) {
  const number = typedNumber(typed);
  const { kind } = typed;
  const place = /^\d/.test(typed.place) ? Number(typed.place) : typed.place;
  const limit = { kind, label: Number(typed.label), number, amount: isRelative(typed) ? number / 100 : number, place };
  const about = `The limit on ${labelName(limit.label)}`;
  if (number < 0 && !kind.startsWith("at_")) throw new Refusal(`${about} cannot be below 0.`);
  if (kind === "max_drop" && number >= 100) throw new Refusal(`${about} must be below 100%.`);
  if (!isRelative(limit) && data.axes[axisOf(limit)].isScore && (number > 1 || (number < 0 && kind === "at_most"))) {
    throw new Refusal(`${about} is on a score, which lies between 0 and 1.`);
  }
  if (isRelative(limit) && !referencesFor(limit.label).length && !isBar(typed, typed.primary)) {
    throw new Refusal(`${about} has no model to be measured against.`);
  }
  return limit;
}

function readGoal(state) {
  if (state.unreadable)
    throw new Refusal("The limits in this link cannot be read. Ask for the link again, or set the limits below.");
  const primary = Number(state.primary);
  const stated = state.limits.map((limit) => readLimit({ ...limit, primary }));
  stated.sort((a, b) => a.label - b.label || KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  for (const one of stated) {
    const twins = stated.filter((other) => other !== one && other.label === one.label && other.kind === one.kind);
    if (twins.some(({ place }) => place === one.place || place === "all")) {
      throw new Refusal(
        `Two limits on ${labelName(one.label)} cover the same searches. Remove one, or give each its own segment.`,
      );
    }
  }
  const bar = stated.find((limit) => isBar(limit, primary));
  const limits = stated.filter((limit) => limit !== bar);
  const confidence = state.confidence === "none" ? null : Number(state.confidence);
  const goal = { primary, limits, stated, confidence, leastGain: bar?.amount ?? 0 };
  if (data.fixedLabels) requireOpeningLabels(goal);
  // Given no limit, a guardrail's select keeps those that it has.
  if (data.fixedPrimary && data.opening.limits.length && !stated.length) throw new Refusal("Add at least one limit.");
  return goal;
}

function requireOpeningLabels(goal) {
  const others = (labels) => LABELS.filter((label) => label !== data.opening.primary && labels.includes(label));
  const wanted = others(data.opening.limits.map(({ label }) => label));
  if (String(others(limitedLabels(goal).map(String))) === String(wanted)) return;
  const names = listed(wanted.map(labelName)) || labelName(goal.primary);
  throw new Refusal(`This page holds the models for limits on ${names}. For others, make the report again.`);
}

// An address names labels and segments in words, so that another report cannot misread it.
const placeText = (place) => (/^\d/.test(place) ? `@${data.segments[place]}` : place);

function addressOf({ primary, confidence, limits }) {
  const fields = new URLSearchParams({ primary: data.labels[primary], confidence, limits: limits.length });
  for (const { label, kind, amount, place } of limits) {
    [data.labels[label], kind, amount, placeText(place)].forEach((text, at) => fields.append(LIMIT_FIELDS[at], text));
  }
  return `#${fields}`;
}

function stateAt(address) {
  const opening = structuredClone(data.opening);
  if (address.length < 2) return opening;
  const fields = new URLSearchParams(address.slice(1));
  const labelAt = (name) => String(data.labels.indexOf(name));
  const [labels, kinds, amounts, places] = LIMIT_FIELDS.map((name) => fields.getAll(name));
  const limits = labels.map((name, at) => ({
    label: labelAt(name),
    kind: kinds[at],
    amount: amounts[at],
    place: PLACES.find((place) => placeText(place) === places[at]),
  }));
  const state = { primary: labelAt(fields.get("primary")), confidence: fields.get("confidence"), limits };
  const isWhole =
    fields.get("limits") === String(limits.length) &&
    (data.fixedPrimary ? [opening.primary] : LABELS).includes(state.primary) &&
    CONFIDENCES.includes(state.confidence) &&
    limits.every(({ label, kind, amount, place }) => kindsFor(label).includes(kind) && amount !== undefined && place);
  return isWhole ? state : { ...opening, unreadable: true };
}

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const listItem = (text) => (/[,"\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

// A command is shown in pieces, between which a line may break.
const shellPieces = (...pieces) => pieces.map((words) => words.map(shellWord).join(" "));

function selectCommand({ primary, stated, confidence }, file) {
  const limits = stated.map((limit) => {
    const where = { all: "", each: "@each" }[limit.place] ?? `@${data.segments[limit.place]}`;
    const item = `${data.labels[limit.label]}=${limit.number}${isRelative(limit) ? "%" : ""}${where}`;
    return [`--${limit.kind.replace("_", "-")}`, listItem(item)];
  });
  const pieces = [["--primary", data.labels[primary]], ...limits, ["--confidence", String(confidence ?? "none")]];
  return shellPieces(data.select, ...pieces, ["--out", file]);
}

function selectCall({ primary, stated, confidence }) {
  const dict = (entries) => `{${entries.map(([key, value]) => `${JSON.stringify(key)}: ${value}`).join(", ")}}`;
  const amount = (limit) => Number(limit.amount.toPrecision(15));
  const amounts = (limits) =>
    limits[0].place === "all" ? amount(limits[0]) : dict(limits.map((x) => [data.segments[x.place] ?? "*", amount(x)]));
  const settings = [...Map.groupBy(stated, ({ kind }) => kind)].map(([kind, limits]) => {
    const byLabel = [...Map.groupBy(limits, ({ label }) => data.labels[label])];
    return `${kind}=${dict(byLabel.map(([label, own]) => [label, amounts(own)]))},`;
  });
  const opening = `sweep.select(primary=${JSON.stringify(data.labels[primary])},`;
  return [opening, ...settings, `confidence=${confidence ?? "None"})`];
}
