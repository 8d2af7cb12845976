// Names, numbers and sentences, for a reader who has not trained a model.

// Between these marks, a name that runs from right to left cannot turn the figures beside it round.
function isolated(name) {
  const text = name.replace(/[\u202a-\u202e\u2066-\u2069]/g, "");
  return /[^\x00-\x7f]/.test(text) ? `\u2068${text}\u2069` : text;
}

const labelName = (label) => isolated(data.labels[label]);
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const searches = (count) => counted(count, "search", "searches");
const SEGMENT = data.segmentColumn ? isolated(data.segmentColumn) : "segment";

function segmentName(segment) {
  const name = data.segments[segment];
  return /^([-\d.]+|True|False)$/.test(name) ? `${SEGMENT} ${name}` : isolated(name);
}

function fixed(value, places, signDisplay = "negative") {
  const format = { minimumFractionDigits: places, maximumFractionDigits: places, signDisplay };
  return Number.isFinite(value) ? value.toLocaleString("en", format).replace("-", "\u2212") : "?";
}

// The decimal places that show about four digits of a figure on this axis.
function placesOf(axis) {
  const size = Math.max(...figures.means[axis].map(Math.abs)) || 1;
  return Math.min(Math.max(3 - Math.floor(Math.log10(size)), 0), 8);
}

const figure = (value, axis) => fixed(value, placesOf(axis));
const signed = (value, axis) => fixed(value, placesOf(axis), "exceptZero");
const percent = (share) => `${Number((100 * share).toPrecision(10))}%`;
const between = (ends, words) =>
  ends.every(Number.isFinite) ? ends.map((end) => words(end)).join(" to ") : "too few searches to say";

// `share` is above 0 where the label is better.
function betterBy(share) {
  if (Math.abs(share) < 5e-5) return "unchanged";
  if (!Number.isFinite(share)) return "unknown";
  const size = Math.abs(100 * share);
  return `${fixed(size, size < 0.1 ? 2 : 1)}% ${share > 0 ? "better" : "worse"}`;
}

// A gain in the label's own units. Less is a gain where the label is minimised.
const amountWords = (gain, label) => signed(data.axes[label].sign * gain, label);

function amountRange(ends, label) {
  const changes = ends.map((end) => data.axes[label].sign * end).sort((a, b) => a - b);
  return between(changes, (change) => signed(change, label));
}

function unitOf(axis) {
  const { measure, label } = data.axes[axis];
  if (measure.startsWith("value")) return `${isolated(label)} per search`;
  return measure.startsWith("mean") ? `average ${isolated(label)}` : `${isolated(label)} score`;
}

function measureWords(axis) {
  const [name, depth] = data.axes[axis].measure.split("@");
  const top = depth ? `the first ${depth} results` : "the results";
  const meaning = {
    value: `summed over ${top} of a search, with lower places counting for less`,
    mean: `averaged over ${top} of a search`,
  };
  const score = `a score from 0 to 1 for the order of ${top}`;
  return `${meaning[name] ?? score}${data.axes[axis].sign < 0 ? ". Less is better" : ""}`;
}

function rankingName(ranking, goal) {
  const reference = data.references.find(([, own]) => own === ranking);
  if (reference) return isolated(reference[0]);
  const label = limitedLabels(goal).find((limited) => data.ownModels[limited] === ranking);
  return label === undefined
    ? `a model that ignores ${labelName(goal.primary)}`
    : `the model trained for ${labelName(label)} alone`;
}

const KIND_WORDS = {
  max_drop: "may get worse by at most",
  min_gain: "must get better by at least",
  min_ndcg: "must score at least",
  at_least: "must be at least",
  at_most: "must be at most",
};

function placeWords({ limit, segments }) {
  if (limit.place === "all") return "";
  return segments.length > 1
    ? ` in the ${segments.length} smallest segments together`
    : ` in ${segmentName(segments[0])}`;
}

const limitAmount = (limit) => `${limit.number}${isRelative(limit) ? "%" : ""}`;
const subjectWords = (check) => `${labelName(check.limit.label)}${placeWords(check)}`;
const askedWords = ({ limit }) => `${KIND_WORDS[limit.kind]} ${limitAmount(limit)}`;
const limitWords = (check) => `${subjectWords(check)} ${askedWords(check)}`;
const confoundedWords = (name) => `log cannot tell whether ${name} comes from a result or from its place on the page`;

// A level of the record's label, in the terms of its limit.
function levelWords({ limit, base }, level) {
  if (!isRelative(limit) || !base) return figure(level, axisOf(limit));
  return betterBy((signOf(limit) * (level - base)) / Math.abs(base));
}

const worstOf = ({ limit, interval }) => interval[signOf(limit) > 0 ? 0 : 1];
const worstWords = (record) =>
  Number.isFinite(record.slack.margin(record.level)) ? levelWords(record, worstOf(record)) : "unknown";

function missSentence(record, goal) {
  const { slack, reference } = record;
  const subject = subjectWords(record);
  if (!slack.knowable) return `the ${confoundedWords(subject)}.`;
  const against = reference === null ? "" : ` against ${rankingName(reference, goal)}`;
  const found = `${subject} is ${levelWords(record, record.reached)}${against}`;
  const asked = `It ${askedWords(record)}.`;
  if (slack.nGroups < MIN_GROUPS) return `${found}, on too few searches to be sure. ${asked}`;
  if (slack.mean < 0 || !Number.isFinite(slack.bias)) return `${found}. ${asked}`;
  return `${found}, but could be ${levelWords(record, worstOf(record))}. ${asked}`;
}

// The verdict's headline, and its reason. `model` is the choice's name.
function verdictWords({ certificate, isProduction }, goal, model) {
  const { verdict, gain, limits } = certificate;
  const primary = labelName(goal.primary);
  const sure = goal.confidence === null ? "by the estimates alone" : `at ${percent(goal.confidence)} confidence`;
  const gains = goal.leastGain ? `improves by more than ${percent(goal.leastGain)}` : "improves";
  const holding = limits.length ? "Every limit holds" : "There is no limit";
  if (verdict === "ship") return [`Ship ${model}`, `${holding} and ${primary} ${gains}, ${sure}.`];
  const keep = `Keep ${data.references.length ? isolated(data.references[0][0]) : "what you have"}`;
  const missed = limits.find(({ status }) => status === "broken") ?? limits.find(({ status }) => status !== "holds");
  if (missed) {
    const lead =
      data.candidates.length > 1 ? "No new model is sure to keep every limit. With the nearest," : `With ${model},`;
    return [keep, `${lead} ${missSentence(missed, goal)}`];
  }
  if (verdict === "keep" || isProduction) return [keep, `${holding}, but there is no sign that ${primary} ${gains}.`];
  if (!gain) {
    const lack = "no gain can be measured without the ranking that is live today";
    return ["Unclear: nothing to compare with", `${holding}, but ${lack}.`];
  }
  const doubt = `${holding} ${sure}, but these searches cannot show that ${primary} ${gains}.`;
  return [`Unclear: test ${model} first`, `${doubt} An A/B test, or more searches, would settle it.`];
}

// What a table's rows say of one label. A loss is named even where it could be chance.
function lossSentence(label, rows, noun) {
  const known = rows.filter(({ changes }) => changes[label]);
  const worse = known.filter(({ changes }) => changes[label].amount < 0);
  const clearly = worse.filter(({ changes }) => changes[label].interval[1] < 0);
  const all = counted(known.length, noun);
  const isOne = known.length === 1;
  if (!known.length) return `${labelName(label)} has too few searches in each ${noun}.`;
  if (!worse.length) return `${labelName(label)} is ${isOne ? `no worse in this ${noun}` : `worse in none of ${all}`}.`;
  const most = Math.min(...worse.map(({ changes }) => changes[label].amount / Math.abs(changes[label].base)));
  const count = isOne ? `this ${noun}` : `${worse.length === known.length ? "all" : `${worse.length} of`} ${all}`;
  const where = clearly.length > 3 ? `${clearly.length} of them` : listed(clearly.map(({ name }) => isolated(name)));
  const sure = clearly.length
    ? `The loss is beyond chance in ${where}.`
    : `No ${noun} has enough searches to be sure by itself.`;
  return `${labelName(label)} is worse in ${count}, and up to ${betterBy(most)}. ${sure}`;
}
