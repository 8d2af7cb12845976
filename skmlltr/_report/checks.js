// _certify/checks.py. A goal is {primary, limits, confidence, leastGain}, and a limit is
// {kind, label, amount, place}. A place is "all", "each" or a segment. Picks are a ranking a segment.

class Refusal extends Error {}

const EVERY_SEGMENT = range(data.segmentSizes.length);
const everywhere = (ranking) => EVERY_SEGMENT.map(() => ranking);
const isRelative = ({ kind }) => kind === "max_drop" || kind === "min_gain";
const limitedLabels = ({ limits }) => [...new Set(limits.map(({ label }) => label))];
const axisOf = ({ kind, label }) =>
  kind === "min_ndcg"
    ? data.axes.findIndex((axis) => axis.label === data.labels[label] && axis.kinds.includes(kind))
    : label;

function signOf(limit) {
  if (isRelative(limit)) return data.axes[limit.label].sign;
  return limit.kind === "at_most" ? -1 : 1;
}

function added(rows) {
  if (rows.length === 1) return rows[0];
  const total = new Float64Array(rows[0].length);
  for (const row of rows) for (let at = 0; at < row.length; at++) total[at] += row[at];
  return total;
}

// The held-out queries of some segments.
const sampleOf = remembered((segments, axis) => {
  const of = (name) => segments.map((segment) => figures[name][segment][axis]);
  const weights = added(of("weights"));
  const weight = sum(weights.subarray(0, BATCHES));
  const nTelling = added(of("telling")).filter(Boolean).length;
  const unseenLoss = TYPICAL_CHANGE * Math.sqrt(sum(of("stakes")) / Math.max(nTelling, 1));
  const nGroups = weight ** 2 / dot(weights, weights) || 0;
  return { weights, weight, nGroups, nTelling, unseenLoss, count: sum(of("counts")) };
});

function totalsOf(picks, segments, axis) {
  const of = (name) => segments.map((segment) => figures[name][picks[segment]][segment][axis]);
  return {
    total: sum(of("totals")),
    sums: added(of("sums")),
    shifts: added(of("shifts")),
    confounding: sum(of("confounding")),
    flattery: sum(of("flattery")),
  };
}

function levelOf(picks, segments, axis) {
  const sample = sampleOf(segments, axis);
  const { total, sums } = totalsOf(picks, segments, axis);
  const isWhole = segments.length === picks.length && picks.every((pick) => pick === picks[0]);
  const mean = isWhole ? figures.means[axis][picks[0]] : total / sample.weight;
  return { mean, errors: errorsOf(sums, mean, sample) };
}

// The totals of a ranking that is exactly on the limit, as a factor and what it multiplies.
function askedOf({ limit, segments, reference }, axis, sample) {
  if (reference === null) {
    const base = { total: sample.weight, sums: sample.weights, shifts: [], confounding: 0, flattery: 0 };
    return { factor: limit.amount, base };
  }
  const base = totalsOf(everywhere(reference), segments, axis);
  const change = limit.kind === "max_drop" ? -limit.amount : limit.amount;
  return { factor: 1 + data.axes[axis].sign * Math.sign(base.total) * change, base };
}

// One for each of the `rows` of picks.
function slacksOf(check, rows) {
  const { limit, segments, reference } = check;
  const axis = axisOf(limit);
  const sign = signOf(limit);
  const sample = sampleOf(segments, axis);
  const weight = sample.weight || 1;
  const { factor, base } = askedOf(check, axis, sample);
  return rows.map((picks) => {
    const own = totalsOf(picks, segments, axis);
    const surplus = (name) => sign * (own[name] - factor * base[name]);
    const mean = surplus("total") / sample.weight;
    const sums = new Float64Array(own.sums.length);
    for (let at = 0; at < sums.length; at++) sums[at] = sign * (own.sums[at] - factor * base.sums[at]);
    const shifts = own.shifts.map((shift, at) => (shift - factor * (base.shifts[at] ?? 0)) / weight);
    let flattery = Number.isNaN(surplus("flattery")) ? Infinity : Math.max(surplus("flattery"), 0);
    if (reference !== null && reference === data.base && !(sign * factor * base.flattery < 0)) flattery = 0;
    return new Slack({
      mean,
      errors: errorsOf(sums, mean, sample),
      nGroups: Math.min(sample.nGroups, sample.nTelling),
      shifts,
      unseenLoss: sample.unseenLoss / weight,
      bias: (Math.max(-surplus("confounding"), 0) + flattery) / weight,
      exact: segments.every((segment) => picks[segment] === reference),
      rounding: ROUNDING * data.axes[axis].span,
      knowable: !data.axes[axis].confounded,
    });
  });
}

// For each row of picks, its slack on each check.
function slackRows(checks, rows) {
  const byCheck = checks.map((check) => slacksOf(check, rows));
  return rows.map((_, row) => byCheck.map((slacks) => slacks[row]));
}

// Each segment alone, but for the small ones, which are joined until they are enough.
function strataOf(named) {
  const sizes = data.segmentSizes;
  const present = range(data.segments.length).filter((at) => sizes[at] || named.includes(at));
  const rest = [];
  for (const at of present.filter((at) => !named.includes(at)).sort((a, b) => sizes[a] - sizes[b])) {
    const joined = sum(rest.map((segment) => sizes[segment]));
    if (sizes[at] < MIN_SEGMENT || (0 < joined && joined < MIN_REST)) rest.push(at);
  }
  if (rest.length < 2) return present.map((at) => [at]);
  return [...present.filter((at) => !rest.includes(at)).map((at) => [at]), rest.sort((a, b) => a - b)];
}

function referencesFor(label) {
  if (data.references.length) return data.references.map(([, ranking]) => ranking);
  return data.ownModels[label] === null ? [] : [data.ownModels[label]];
}

function requireQueries(limit, segments) {
  if (sampleOf(segments, axisOf(limit)).count) return;
  const where = placeWords({ limit, segments });
  throw new Refusal(`No search${where} has any ${labelName(limit.label)}, so it cannot be judged.`);
}

function checksOf({ limits }) {
  const named = limits.filter(({ place }) => Number.isInteger(place));
  const strata = strataOf(named.map(({ place }) => place));
  return limits.flatMap((limit) => {
    const taken = named.filter(({ kind, label }) => kind === limit.kind && label === limit.label);
    const others = strata.filter((segments) => !taken.some(({ place }) => place === segments[0]));
    const places = { all: [EVERY_SEGMENT], each: others }[limit.place] ?? [[limit.place]];
    const references = isRelative(limit) ? referencesFor(limit.label) : [null];
    return places.flatMap((segments) => {
      requireQueries(limit, segments);
      return references.map((reference) => ({ limit, segments, reference }));
    });
  });
}

// The primary label's gain as one more limit, if there is anything to measure it from.
function gainCheck(goal) {
  const limit = { kind: "min_gain", label: goal.primary, amount: goal.leastGain, place: "all" };
  requireQueries(limit, EVERY_SEGMENT);
  const others = limitedLabels(goal).filter((label) => label !== goal.primary);
  const origins = [data.references[0]?.[1], data.origin, ...others.map((label) => data.ownModels[label])];
  const reference = origins.find(Number.isInteger);
  return reference === undefined ? null : { limit, segments: EVERY_SEGMENT, reference };
}
