// The panel that says all that is known about one step.

const MOST_LISTED = 300;

function listOf(title, items, describe) {
  if (!items?.length) return undefined;
  const shown = items.slice(0, MOST_LISTED).map((item, i) => html("li", {}, describe(item, i)));
  const rest = items.length - shown.length;
  return [
    html("h3", {}, title),
    html("ul", {}, shown, rest > 0 && html("li", {}, muted(`and ${integer(rest)} more`))),
  ];
}

function describeOps(step) {
  return listOf("Ops", step.kernel.ops, (op, i) => {
    const names = step.opOrigins[i].map((origin) => labelOf(origins[origin])).filter(Boolean);
    return [
      code(`%${i} = ${op.name}(${op.operands}) : ${op.type}`),
      op.attributes && muted(op.attributes),
      names.length > 0 &&
        muted(
          "from ",
          names.map((name, k) => [k > 0 && ", ", nameOf(name)]),
        ),
    ];
  });
}

function describeTime(time) {
  if (!time) return [];
  const calls = time.calls === 1 ? "" : `, in ${plural(time.calls, "call")}`;
  if (time.isSimulated) return [["Time", `${duration(time.seconds)} in the simulator${calls}`]];
  return [
    ["Time", `${duration(time.seconds)}, ${percent(time.share)} of the whole${calls}`],
    ["Roofline", time.least && `${percent(time.least / time.seconds)}, bound by ${time.bound}`],
  ];
}

function describeStep(step) {
  const { kernel, within } = step;
  const [origin] = step.layers;
  const shared = kernel?.uses > 1 && muted(` shared by ${plural(kernel.uses, "step")}`);
  return [
    html(
      "div",
      { class: "actions" },
      html("button", { onclick: () => reveal(step) }, "Show in graph"),
      html("button", { onclick: () => select(undefined), "aria-label": "Close" }, "✕"),
    ),
    html("h2", {}, nameOf((kernel && !kernel.isRegion && origin.node) || step.title, 5000)),
    facts([
      ["Step", `${integer(step.number)}: ${step.kind}`],
      ["Device", [deviceTag(step.device), step.isPinned && muted(" pinned by --place")]],
      ["Module", origin?.module && nameOf(origin.module, 5000)],
      ["Source", origin?.source && nameOf(origin.source, 5000)],
      ["Within", within && [stepLink(steps[within.step]), `, ${within.part}`]],
      ["Result", step.type && code(step.type)],
      ["Kernel", kernel && [code(kernel.name), shared]],
      ["Multiply-adds", step.multiplyAdds && amount(step.multiplyAdds)],
      ["Bytes moved", step.bytes && byteSize(step.bytes)],
      ...describeTime(step.time),
    ]),
    listOf("Fallback", step.fallbacks, (fallback) =>
      html("span", { class: "warning" }, `${fallback.op} ${fallback.why}`),
    ),
    listOf("Quantization", step.quantized, (layer) => [
      nameOf(layer.title),
      muted(layer.whyFloat ? `in float: ${layer.whyFloat}` : `SQNR ${decibels(layer.decibels)}`),
    ]),
    listOf("Inserted casts", step.casts, (cast) => [
      code(`${cast.from} → ${cast.to}`),
      muted(cast.why),
    ]),
    kernel && describeOps(step),
    kernel
      ? listOf("Reads", step.reads, (read, i) => [
          code(`in${i} : ${read.type}`),
          read.step < 0 ? muted("a weight") : stepLink(steps[read.step]),
        ])
      : listOf("Follows", step.inputs, (input) => stepLink(input)),
    listOf("Read by", step.outputs, (reader) => stepLink(reader)),
    kernel?.schedule && [html("h3", {}, "Schedule"), code(kernel.schedule)],
  ];
}
