// _certify/bounds.py, for one candidate at a time. A change to either needs the same in the other.

// Student's t up to a constant, and with infinite freedom the normal.
const density = (x, freedom) =>
  Math.exp(freedom < Infinity ? (-(freedom + 1) / 2) * Math.log1p((x * x) / freedom) : (-x * x) / 2);

// The double exponential rule of Takahasi and Mori (1974). These nodes give 13 digits.
const NODES = range(257).map((at) => {
  const u = at / 32 - 4;
  const step = Math.exp((Math.PI / 2) * Math.sinh(u));
  return { step, weight: (step * Math.cosh(u) * Math.PI) / 64 };
});
const tail = (x, freedom) => NODES.reduce((total, node) => total + node.weight * density(x + node.step, freedom), 0);
const normalLevel = (x) => 1 - tail(x, Infinity) / Math.sqrt(2 * Math.PI);

function remembered(compute) {
  const known = new Map();
  return (...values) => {
    const key = JSON.stringify(values);
    if (!known.has(key)) known.set(key, compute(...values));
    return known.get(key);
  };
}

// By Newton's method on the logarithm of the tail.
const quantile = remembered((level, freedom) => {
  if (!(freedom >= 1)) return NaN;
  const wanted = 2 * (1 - level) * tail(0, freedom);
  for (let x = 2; ;) {
    const beyond = tail(x, freedom);
    const step = (Math.log(beyond / wanted) * beyond) / density(x, freedom);
    x = Math.max(x + step, 0);
    if (!(Math.abs(step) > 1e-9 * (1 + x))) return x;
  }
});

function dot(one, other) {
  let total = 0;
  for (let at = 0; at < one.length; at++) total += one[at] * other[at];
  return total;
}

// Each batch's part in the error of a mean, by the jackknife.
function errorsOf(sums, mean, { weights, weight, nGroups }) {
  const shrink = Math.sqrt(1 - 1 / nGroups);
  const errors = new Float64Array(sums.length);
  for (let at = 0; at < sums.length; at++) {
    const error = ((sums[at] - mean * weights[at]) / (weight - weights[at])) * shrink;
    if (Number.isFinite(error)) errors[at] = error;
  }
  return errors;
}

class Slack {
  constructor(fields) {
    Object.assign(this, fields);
    const { errors, shifts, nGroups, unseenLoss } = this;
    let cubes = -(unseenLoss ** 3);
    let fourths = 0;
    for (let at = 0; at < errors.length; at++) {
      const square = errors[at] * errors[at];
      cubes += square * errors[at];
      if (errors[at] < 0) fourths += square * square;
    }
    const variance = dot(errors, errors) + unseenLoss ** 2 + dot(shifts, shifts);
    this.standardError = nGroups > 1 ? Math.sqrt(variance) : NaN;
    this.skew = cubes / this.standardError ** 3 || 0;
    this.freedom = Math.min((2 * variance ** 2) / fourths || Infinity, nGroups - 1);
  }

  reversed() {
    const errors = this.errors.map((error) => -error);
    return new Slack({ ...this, mean: -this.mean, errors, bias: 0, rounding: -this.rounding });
  }

  // Half of Student's interval, which describes a mean and certifies nothing.
  halfWidth(confidence) {
    return this.exact ? 0 : quantile((1 + confidence) / 2, this.nGroups - 1) * this.standardError;
  }

  margin(level, freedom = this.freedom) {
    if (this.exact) return 0;
    if (!this.knowable) return Infinity;
    if (level === null) return 0;
    if (this.nGroups < MIN_GROUPS) return Infinity;
    const widening = (2 * Math.max(-this.skew, 0) * (2 * quantile(level, Infinity) ** 2 + 1)) / 6;
    return (quantile(level, freedom) + widening) * this.standardError + this.bias;
  }

  spare(level, freedom = this.freedom) {
    return this.mean + this.rounding - this.margin(level, freedom);
  }

  // A quantile is slow, so the remembered ones on either side decide where they can.
  holds(level) {
    const fewer = 2 ** Math.floor(Math.log2(this.freedom));
    return this.spare(level, 2 * fewer) >= 0 && (this.spare(level, fewer) >= 0 || this.spare(level) >= 0);
  }

  get evidence() {
    const surplus = this.mean + this.rounding - this.bias;
    if (!this.exact && this.standardError > 0) return surplus / this.standardError;
    return surplus >= 0 ? Infinity : -Infinity;
  }

  // Standard normal draws, which correlate with another slack's as their errors do.
  get draws() {
    return (this.knownDraws ??= drawsOf(this.errors));
  }
}

function drawsOf(errors) {
  const { normals } = figures;
  const length = Math.sqrt(dot(errors, errors)) || 1;
  const draws = new Float64Array(WINDOWS);
  // Four batches at once spare passes over the draws, which take most of the page's time.
  for (let batch = 0; batch < errors.length; batch += 4) {
    const [a, b, c, d] = errors.slice(batch, batch + 4).map((error) => error / length);
    for (let at = 0, from = batch; at < draws.length; at++, from++) {
      draws[at] += a * normals[from] + b * normals[from + 1] + c * normals[from + 2] + d * normals[from + 3];
    }
  }
  return draws;
}

const holds = (slacks, level) => slacks.every((slack) => slack.holds(level));
const bonferroni = (count, level) => 1 - (1 - level) / Math.max(count, 1);

// The level at which to bound each of some slacks, so that all bounds hold at `level`.
function corrected(slacks, level, shiftOf = () => 0) {
  if (slacks.length < 2 || level > HIGHEST_SIMULATED) return bonferroni(slacks.length, level);
  const largest = new Float64Array(2 * WINDOWS).fill(-Infinity);
  for (const slack of slacks) {
    const { draws } = slack;
    const shift = shiftOf(slack);
    for (let at = 0; at < WINDOWS; at++) {
      if (shift + draws[at] > largest[at]) largest[at] = shift + draws[at];
      if (shift - draws[at] > largest[WINDOWS + at]) largest[WINDOWS + at] = shift - draws[at];
    }
  }
  const critical = Math.max(largest.sort()[Math.floor(level * largest.length)], 0);
  return Math.min(Math.max(normalLevel(critical), level), bonferroni(slacks.length, level));
}

// `rows` has each candidate's slacks.
function stepDown(rows, level) {
  const weakest = (slacks) => slacks[argmin(slacks.map(({ evidence }) => Math.round(evidence * 1e9)))];
  const shiftOf = ({ evidence }) => (evidence < CLEAR_FAILURE ? evidence : 0);
  let rivals = rows.filter((slacks) => {
    const { evidence } = weakest(slacks);
    return evidence > HOPELESS && evidence < Infinity;
  });
  // Those that pass even at Bonferroni's level would leave in the first round, so they need no draws.
  const strictest = bonferroni(rivals.length, level);
  rivals = rivals.filter((slacks) => !holds(slacks, strictest));
  for (;;) {
    const each = corrected(rivals.map(weakest), level, shiftOf);
    const left = rivals.filter((slacks) => !holds(slacks, each));
    if (left.length === rivals.length) return each;
    rivals = left;
  }
}

function abTestSize(sides, nUnits) {
  const difference = sides[1].mean - sides[0].mean;
  const variance = sum(sides.map(({ errors }) => dot(errors.subarray(0, BATCHES), errors))) * nUnits;
  if (!(Math.abs(difference) > 0 && variance > 0)) return null;
  const distance = quantile(0.975, Infinity) + quantile(0.8, Infinity);
  return Math.ceil((distance ** 2 * variance) / difference ** 2);
}
