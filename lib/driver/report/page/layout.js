// Lays the steps out from top to bottom, on a grid.
//
// A step lies in the row just above its first reader, and as near to that reader's column as its
// neighbours allow. An edge that skips rows runs in a lane between two columns, one lane for all
// readers of a value. So no edge crosses a box, and a long edge costs no more than a short one.

const BOX_WIDTH = 310;
const ROW_GAP = 34;
const COLUMN_GAP = 28;
const LANE_WIDTH = 8;
const MOST_LANES_WIDTH = 160;

/** Steps come after their inputs. */
function assignRows() {
  for (const step of steps) step.depth = Math.max(0, 1 + most(step.inputs, (input) => input.depth));
  const rows = [];
  for (const step of steps.toReversed()) {
    step.row = step.outputs.length ? -most(step.outputs, (reader) => -reader.row) - 1 : step.depth;
    (rows[step.row] ??= []).push(step);
  }
  return Array.from(rows, (row) => row ?? []);
}

/** Steps that want the same columns form a run, which is centred on their wishes. */
function assignColumns(row, below) {
  for (const step of row) {
    const readers = step.outputs.filter((reader) => reader.row === step.row + 1);
    step.wish = readers.length
      ? Math.floor(sum(readers, (reader) => reader.column) / readers.length)
      : (below?.at(-1)?.column ?? -1) + 1;
  }
  row.sort((a, b) => a.wish - b.wish || b.depth - a.depth || a.number - b.number);
  const runs = [];
  const start = (run) => Math.round(run.wishes / run.length - (run.length - 1) / 2);
  for (const step of row) {
    const run = { wishes: step.wish, length: 1 };
    while (runs.length && start(runs.at(-1)) + runs.at(-1).length > start(run)) {
      const earlier = runs.pop();
      run.wishes += earlier.wishes;
      run.length += earlier.length;
    }
    runs.push(run);
  }
  let next = 0;
  for (const run of runs) for (let i = 0; i < run.length; ++i) row[next++].column = start(run) + i;
}

/** For each column, the row at which each lane on its right becomes free. */
function assignLanes(rows) {
  const gutters = new Map();
  for (const step of rows.flat()) {
    const far = step.outputs.filter((reader) => reader.row > step.row + 1);
    if (!far.length) continue;
    const column = step.column - far.every((reader) => reader.column < step.column);
    if (!gutters.has(column)) gutters.set(column, []);
    const lanes = gutters.get(column);
    const free = lanes.findIndex((row) => row <= step.row);
    step.lane = { column, number: free < 0 ? lanes.length : free };
    lanes[step.lane.number] = most(far, (reader) => reader.row);
  }
  return gutters;
}

/** Gives each step, which has a `height`, its `x`, `y`, `rowBottom` and perhaps `laneX`. */
function layOut() {
  const rows = assignRows();
  for (let i = rows.length - 1; i >= 0; --i) assignColumns(rows[i], rows[i + 1]);
  const gutters = assignLanes(rows);

  const lanesOf = (column) => gutters.get(column)?.length ?? 0;
  const laneWidth = (column) => Math.min(LANE_WIDTH, MOST_LANES_WIDTH / lanesOf(column));
  const lefts = new Map();
  const [first, last] = [-most(steps, (step) => -step.column), most(steps, (step) => step.column)];
  let width = -BOX_WIDTH;
  for (let column = first - 1; column <= last; ++column) {
    lefts.set(column, width);
    width += BOX_WIDTH + COLUMN_GAP + lanesOf(column) * laneWidth(column);
  }

  let y = 0;
  for (const row of rows) {
    const rowBottom =
      y +
      Math.max(
        0,
        most(row, (step) => step.height),
      );
    for (const step of row) {
      Object.assign(step, { x: lefts.get(step.column), y, rowBottom });
      if (!step.lane) continue;
      const { column, number } = step.lane;
      step.laneX =
        lefts.get(column) + BOX_WIDTH + COLUMN_GAP / 2 + (number + 0.5) * laneWidth(column);
    }
    y = rowBottom + ROW_GAP;
  }
  return { width, height: y - ROW_GAP };
}
