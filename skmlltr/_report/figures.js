// Reading what packing.py wrote.

const range = (count) => Array.from({ length: count }, (_, at) => at);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const argmax = (values) => values.reduce((best, value, at) => (value > values[best] ? at : best), 0);
const argmin = (values) => argmax(values.map((value) => -value));

function nested(flat, shape) {
  if (shape.length === 1) return flat;
  const size = flat.length / shape[0];
  return range(shape[0]).map((at) => nested(flat.subarray(at * size, (at + 1) * size), shape.slice(1)));
}

async function unpacked({ shape, width, bytes }) {
  const compressed = Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0));
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / width;
  const joined = new Uint8Array(planes.length);
  for (let byte = 0; byte < width; byte++) {
    for (let at = 0; at < count; at++) joined[at * width + byte] = planes[byte * count + at];
  }
  return nested(new (width === 8 ? Float64Array : Uint32Array)(joined.buffer), shape);
}

// Rankings x segments x axes x batches.
function batchSums({ first, stepSize, steps, totals }) {
  const sums = totals.map(() => first.map((axes) => axes.map((row) => new Float64Array(row.length))));
  steps.forEach((axes, segment) =>
    axes.forEach((batches, axis) =>
      batches.forEach((row, batch) => {
        let count = 0;
        for (let ranking = 0; ranking < row.length; ranking++) {
          count += (row[ranking] >>> 1) * (row[ranking] & 1 ? -1 : 1);
          sums[ranking][segment][axis][batch] = first[segment][axis][batch] + count * stepSize[segment][axis];
        }
      }),
    ),
  );
  return sums;
}

const figures = {};

async function readFigures() {
  for (const [name, array] of Object.entries(data.figures)) figures[name] = await unpacked(array);
  figures.sums = batchSums(figures);
  for (const breakdown of data.breakdowns) {
    breakdown.levels = await unpacked(breakdown.levels);
    breakdown.changes = await unpacked(breakdown.changes);
  }
}
