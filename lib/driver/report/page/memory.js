// The section on working memory: each buffer's place in its arena, for as long as it lives.

function assumedSizes() {
  const sizes = data.sizes.map(([name, size], i) => [i > 0 && ", ", nameOf(name), ` = ${size}`]);
  return sizes.length > 0 && paragraph("Dynamic amounts are counted for ", sizes, ".");
}

/** The step at which the most bytes are alive. No plan for this order of steps needs fewer. */
function findPeak(buffers) {
  const changes = new Map();
  for (const { first, last, bytes } of buffers) {
    changes.set(first, (changes.get(first) ?? 0) + bytes);
    changes.set(last + 1, (changes.get(last + 1) ?? 0) - bytes);
  }
  let [peak, alive] = [{ bytes: -1 }, 0];
  for (const [number, change] of [...changes].sort((a, b) => a[0] - b[0]))
    if ((alive += change) > peak.bytes) peak = { bytes: alive, step: steps[number] };
  return peak;
}

function arenaChart({ buffers, bytes, device }) {
  const [low, high] = [buffers[0].first, most(buffers, (buffer) => buffer.last) + 1];
  const width = Math.max(1100, 3 * (high - low));
  const { node, toX, toY } = chart({
    width,
    height: buffers.length > 3 ? 380 : 220,
    x: { low, high, format: integer, leastStep: 1, title: "Step" },
    y: { low: 0, high: bytes || 1, format: byteSize, leastStep: 1, title: "Offset" },
  });
  for (const buffer of buffers) {
    const [x, y] = [toX(buffer.first), toY(buffer.offset + buffer.bytes)];
    const box = {
      x,
      y,
      width: toX(buffer.last + 1) - x,
      height: Math.max(1, toY(buffer.offset) - y),
    };
    const room = Math.floor(box.width / 6.5) - 1;
    const label =
      room >= 7 &&
      box.height >= 16 &&
      svg(
        "text",
        { class: "label", x: x + 4, y: y + 13 },
        shorten(buffer.step.layers[0]?.module || buffer.step.title, room),
      );
    const lines = [buffer.step.title, `${buffer.type}, ${byteSize(buffer.bytes)}`];
    node.append(
      mark(
        buffer,
        devices[device].colour,
        lines,
        svg("rect", { class: "mark outlined", ...box }),
        label,
      ),
    );
  }
  if (width > 1100) node.style.width = `${width}px`;
  return html("div", { class: "scrolls" }, node);
}

function memoryPage() {
  const arenas = data.arenas.filter((arena) => arena.buffers.length);
  if (!arenas.length)
    return section("No working memory", paragraph("No buffer lies between two kernels."));
  const buffers = arenas.flatMap((arena) => arena.buffers);
  for (const buffer of buffers) buffer.step = steps[buffer.first];
  const describe = (arena) => {
    const peak = findPeak(arena.buffers);
    return section(
      `${byteSize(arena.bytes)} on ${devices[arena.device].name}`,
      paragraph(
        `${plural(arena.buffers.length, "buffer")} of `,
        `${byteSize(sum(arena.buffers, (buffer) => buffer.bytes))} in all. `,
        `At most ${byteSize(peak.bytes)} are alive at once, at `,
        stepLink(peak.step),
        ".",
      ),
      arenaChart(arena),
    );
  };
  const columns = [
    nameColumn("Written by", (buffer) => buffer.step.title),
    codeColumn("Type", (buffer) => buffer.type),
    numberColumn("Size", (buffer) => buffer.bytes, byteSize),
    numberColumn("Offset", (buffer) => buffer.offset, integer),
    numberColumn("Steps alive", (buffer) => buffer.last - buffer.first + 1, integer),
  ];
  return [
    arenas.map(describe),
    section(
      "Buffers",
      paragraph(
        "Inputs, outputs, weights, variables and kernels' scratch memory lie outside the arenas.",
      ),
      assumedSizes(),
      table(
        columns,
        buffers.toSorted((a, b) => b.bytes - a.bytes),
      ),
    ),
  ];
}
