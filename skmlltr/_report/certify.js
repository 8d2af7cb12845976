// _certify/certify.py and records.py, with the same names.

const CANDIDATE_PICKS = data.candidates.map(everywhere);

// Where `isProduction`, Python returns production, and `certificate` is of the model it rejected.
function certify(goal) {
  const checks = checksOf(goal);
  const gain = gainCheck(goal);
  const separate = separateStrata(checks);
  const shared = checks.filter(({ segments }) => !separate.has(String(segments)));
  const level = limitLevel(goal, separate.size + (shared.length > 0));
  const picks = data.candidates.map(everywhere);
  const levels = new Map();
  let defaults = data.candidates;
  if (separate.size) {
    const order = preference(goal, shared);
    for (const own of separate.values()) {
      const trial = trialOf(own, CANDIDATE_PICKS, level);
      const substitute = substituteOf(own, trial, order);
      for (const check of own) levels.set(check, trial.level);
      for (const row of picks.filter((_, at) => !trial.passed[at])) {
        for (const segment of own[0].segments) row[segment] = substitute;
      }
    }
    defaults = routeOthers(separate, picks, order);
  }

  const trial = trialOf(shared, picks, level);
  for (const check of shared) levels.set(check, trial.level);
  const passed = [...trial.passed];
  for (const check of separate.size ? checks : []) {
    slacksOf(check, picks).forEach((slack, at) => (passed[at] &&= slack.holds(levels.get(check))));
  }
  const anyPassed = passed.includes(true);
  const rivals = anyPassed ? picks.filter((_, at) => passed[at]) : [picks[trial.nearest]];
  const levelsOfGain = gainLevels(goal, gain, rivals);
  const best = anyPassed ? bestOf(goal, gain, picks, passed, levelsOfGain?.level ?? null) : trial.nearest;
  const certificate = certificateOf(goal, picks[best], checks, levels, gain, levelsOfGain);
  const isProduction = keepsProduction(checks, certificate);
  return { picks: picks[best], default: defaults[best], certificate, isProduction, checks, levels };
}

function limitLevel({ confidence }, nTrials) {
  return confidence === null ? null : 1 - ((1 - confidence) * (1 - GAIN_SHARE)) / Math.max(nTrials, 1);
}

function trialOf(checks, picks, level) {
  if (!checks.length) return { passed: picks.map(() => true), level, nearest: 0 };
  const rows = slackRows(checks, picks);
  if (level !== null && data.ladder) {
    const failure = rows.findIndex((slacks) => !holds(slacks, level));
    return { passed: rows.map((_, at) => failure < 0 || at < failure), level, nearest: 0 };
  }
  const each = level === null ? null : stepDown(rows, level);
  const worst = rows.map((slacks) => Math.min(...slacks.map(({ mean, rounding }) => mean / rounding)));
  return { passed: rows.map((slacks) => holds(slacks, each)), level: each, nearest: argmax(worst) };
}

const primaryLevels = ({ primary }, picks) => picks.map((row) => levelOf(row, EVERY_SEGMENT, primary));
const meritsOf = ({ primary }, levels) => levels.map(({ mean }) => data.axes[primary].sign * mean);

function bestOf(goal, gain, picks, passed, gainLevel) {
  const levels = primaryLevels(goal, picks);
  const merits = meritsOf(goal, levels);
  const best = argmax(merits.map((merit, at) => (passed[at] ? merit : -Infinity)));
  if (!data.ladder || gain === null) return best;
  const slacks = slacksOf(gain, picks);
  const gaining = slacks.map(({ mean, rounding }, at) => passed[at] && mean > rounding);
  if (!gaining.includes(true) && gain.limit.amount) {
    return bestOf(goal, { ...gain, limit: { ...gain.limit, amount: 0 } }, picks, passed, gainLevel);
  }
  if (!gaining.includes(true)) return goal.limits.every(({ kind }) => kind === "max_drop") ? 0 : best;
  const asGood = levels.map(({ errors }, at) => {
    const gaps = errors.map((error, batch) => error - levels[best].errors[batch]);
    return gaining[at] && merits[at] + Math.sqrt(dot(gaps, gaps)) >= merits[best];
  });
  const certain = slacks.findLastIndex((slack, at) => asGood[at] && slack.mean - slack.rounding > slack.margin(gainLevel));
  return certain < 0 ? asGood.lastIndexOf(true) : certain;
}

function gainLevels({ confidence }, gain, rivals) {
  if (gain === null || confidence === null) return null;
  const distinct = [...new Map(rivals.map((row) => [String(row), row])).values()];
  const risk = (1 - confidence) * GAIN_SHARE;
  return { confidence: 1 - 2 * risk, level: corrected(slacksOf(gain, distinct), 1 - risk) };
}

function keepsProduction(checks, { gain, feasible }) {
  if (data.production === null || gain === null || (feasible && gain.amount > 0)) return false;
  const wishes = checks.filter(({ limit }) => limit.kind !== "max_drop");
  return slackRows(wishes, [everywhere(data.production)])[0].every(({ evidence }) => evidence >= 0);
}

function separateStrata(checks) {
  if (!data.routable.length || data.candidates.length < 2) return new Map();
  const own = checks.filter(({ limit, segments }) => limit.place !== "all" && segments.length < EVERY_SEGMENT.length);
  return Map.groupBy(own, ({ segments }) => String(segments));
}

// The candidates from the least wanted to the most.
function preference(goal, shared) {
  const order = range(data.candidates.length);
  if (data.ladder) return order;
  const fitting = slackRows(shared, CANDIDATE_PICKS).map((slacks) => holds(slacks, null));
  const merits = meritsOf(goal, primaryLevels(goal, CANDIDATE_PICKS));
  return order.sort((a, b) => fitting[a] - fitting[b] || merits[a] - merits[b]);
}

function substituteOf(checks, trial, order) {
  if (trial.passed.includes(true)) return data.candidates[order.findLast((at) => trial.passed[at])];
  if (data.production !== null && checks.every(({ limit }) => limit.kind === "max_drop")) return data.production;
  return data.candidates[trial.nearest];
}

// Gives each row's safest ranking to the segments that no tree can name, and returns it.
function routeOthers(separate, picks, order) {
  const boldness = new Map(order.map((candidate, rank) => [data.candidates[candidate], rank]));
  const others = new Set(EVERY_SEGMENT.filter((at) => !data.routable.includes(at) || !data.segmentSizes[at]));
  for (const [{ segments }] of separate.values()) {
    if (segments.some((segment) => others.has(segment))) for (const segment of segments) others.add(segment);
  }
  return picks.map((row) => {
    const safest = row[argmin(row.map((ranking) => boldness.get(ranking) ?? -1))];
    for (const segment of others) row[segment] = safest;
    return safest;
  });
}

function certificateOf(goal, picks, checks, levels, check, levelsOfGain) {
  const breaking = goal.confidence === null ? null : bonferroni(checks.length, goal.confidence);
  const limits = checks.map((one) => recordOf(one, picks, levels.get(one), breaking));
  const feasible = limits.every(({ status }) => status === "holds");
  const gain = check && gainOf(check, picks, levelsOfGain);
  const verdict = feasible ? (gain?.verdict ?? "unclear") : "keep";
  const abTestSize = gain && gain.amount > gain.slack.bias ? testSizeOf(check, picks) : null;
  return { verdict, feasible, gain, limits, abTestSize };
}

const meanOf = ({ limit, segments }, picks) => levelOf(picks, segments, axisOf(limit)).mean;

function recordOf(check, picks, level, breaking) {
  const [slack] = slacksOf(check, [picks]);
  const reached = meanOf(check, picks);
  const [least, most] = data.axes[axisOf(check.limit)].extent;
  const margin = slack.margin(level);
  const interval = [reached - margin, reached + margin].map((end) => Math.min(Math.max(end, least), most));
  let status = "holds";
  if (slack.spare(level) < 0) status = slack.reversed().spare(breaking) > 0 ? "broken" : "unclear";
  const base = check.reference === null ? null : meanOf(check, everywhere(check.reference));
  return { ...check, slack, level, reached, interval, status, base };
}

function gainOf(check, picks, levels) {
  const { confidence, level } = levels ?? { confidence: USUAL_INTERVAL, level: (1 + USUAL_INTERVAL) / 2 };
  const [slack] = slacksOf(check, [picks]);
  const reached = meanOf(check, picks);
  const base = meanOf(check, everywhere(check.reference));
  const amount = signOf(check.limit) * (reached - base);
  const interval = [amount - slack.margin(level), amount + slack.reversed().margin(level)];
  const surplus = slack.mean - slack.rounding;
  let verdict = surplus > slack.margin(levels && level) ? "ship" : "unclear";
  if (surplus <= 0) verdict = "keep";
  return { slack, amount, interval, confidence, reached, base, verdict, reference: check.reference };
}

function testSizeOf({ limit, segments, reference }, picks) {
  const nUnits = data.nUsers || sampleOf(segments, limit.label).count;
  const size = abTestSize(
    [everywhere(reference), picks].map((row) => levelOf(row, segments, limit.label)),
    nUnits,
  );
  return size === null || data.nUsers ? size : (size * data.nQueries) / nUnits;
}
