// What the charts share: a frame with axes, and marks that select a step.

/** At most about `count` round values. */
function linearTicks({ low, high, leastStep = 0 }, count) {
  const rough = (high - low || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks({ low, high }) {
  const factors = high / low > 1e4 ? [1] : [1, 2, 5];
  const ticks = [];
  for (let power = 10 ** Math.floor(Math.log10(low)); power && power < high; power *= 10)
    ticks.push(...factors.map((factor) => factor * power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

/** An axis has `low`, `high`, `format` and `title`, and may be `isLog` or have a `leastStep`. */
function chart({ x, y, width = 1100, height = 300 }) {
  const [left, right, top, bottom] = [72, width - 16, 12, height - 40];
  const scale = (axis, from, to) => {
    const warp = axis.isLog ? Math.log : (value) => value;
    const span = warp(axis.high) - warp(axis.low) || 1;
    return (value) => from + ((warp(value) - warp(axis.low)) / span) * (to - from);
  };
  const ticks = (axis, count) => (axis.isLog ? logTicks(axis) : linearTicks(axis, count));
  const [toX, toY] = [scale(x, left, right), scale(y, bottom, top)];
  const text = (x, y, anchor, content, transform) =>
    svg("text", { x, y, "text-anchor": anchor, transform }, content);
  const line = (x1, y1, x2, y2) => svg("line", { class: "grid", x1, y1, x2, y2 });
  const node = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `${y.title} against ${x.title}`,
    },
    ticks(y, 6).map((value) => [
      line(left, toY(value), right, toY(value)),
      text(left - 8, toY(value) + 4, "end", y.format(value)),
    ]),
    ticks(x, width / 100).map((value) => [
      line(toX(value), x.isLog ? top : bottom, toX(value), bottom + 4),
      text(toX(value), bottom + 17, "middle", x.format(value)),
    ]),
    text(left + Math.min(right - left, 1012) / 2, height - 4, "middle", x.title),
    text(-(top + bottom) / 2, 11, "middle", y.title, "rotate(-90)"),
  );
  return { node, toX, toY };
}

/** The shapes that stand for `item`, with `lines` of text for a pointer that rests on them. */
function mark(item, colour, lines, ...shapes) {
  const title = svg("title", {}, lines.map((line) => shorten(line, 200)).join("\n"));
  const attributes = {
    class: isMatch(item) ? undefined : "unmatched",
    "--colour": `var(${colour})`,
  };
  return svg("g", { ...attributes, ...selects(item.step) }, title, shapes);
}

/** A chart with a place for each of `count` columns, and a function that draws one. */
function columnChart(count, title, y) {
  const x = { low: 0.5, high: count + 0.5, format: integer, leastStep: 1, title };
  const { node, toX, toY } = chart({ x, y, height: 260 });
  const width = Math.min(36, Math.max(1.6, 0.78 * (toX(2) - toX(1))));
  const column = (index, value, style = "") => {
    const [from, to] = [toY(0), toY(Math.min(y.high, Math.max(y.low, value)))];
    const box = {
      x: toX(index + 1) - width / 2,
      y: Math.min(from, to),
      height: Math.abs(from - to),
    };
    return svg("rect", { class: `mark ${style}`, width, ...box });
  };
  return { node, column };
}

/** The indices and items to draw. Where columns would hide each other, a match wins, and then the
 * one with the highest `rankOf`. */
function visibleColumns(items, rankOf) {
  const places = Map.groupBy(items.entries(), ([index]) =>
    Math.floor((index * 500) / items.length),
  );
  const better = (a, b) =>
    (isMatch(b[1]) - isMatch(a[1]) || rankOf(b[1]) - rankOf(a[1])) > 0 ? b : a;
  return [...places.values()].map((entries) => entries.reduce(better));
}
