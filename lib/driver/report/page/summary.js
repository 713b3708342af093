// The first section: the model in a few figures, and what is worth a closer look.

function tiles() {
  const tile = (title, figure, note) =>
    html("div", { class: "tile" }, muted(title), html("b", {}, figure), html("small", {}, note));
  const ops = sum(launches, (step) => step.kernel.ops.length);
  const buffers = data.arenas.flatMap((arena) => arena.buffers);
  const hasWinograd = data.kernels.some((kernel) => kernel.name.startsWith("winograd"));
  return html(
    "div",
    { class: "tiles" },
    tile(
      "Launches",
      integer(launches.length),
      `${plural(ops, "op")} in ${plural(data.kernels.length, "distinct kernel")}`,
    ),
    tile(
      "Multiply-adds",
      amount(sum(launches, (step) => step.multiplyAdds)),
      hasWinograd ? "after Winograd's savings" : "in products",
    ),
    tile("Weights", byteSize(data.weightBytes), "packed for the kernels"),
    tile(
      "Working memory",
      byteSize(sum(data.arenas, (arena) => arena.bytes)),
      `for ${byteSize(sum(buffers, (buffer) => buffer.bytes))} of buffers`,
    ),
    profile &&
      tile(
        "A call",
        duration(profile.seconds),
        isSimulated ? "simulated, so it means nothing" : `on ${plural(profile.threads, "thread")}`,
      ),
  );
}

function findings() {
  const link = (id, text) => html("a", { href: `#${id}` }, text);
  const named = (item) =>
    item.step ? stepLink(item.step, item.title) : nameOf(item.title ?? item.name);
  const [worstOutput] = byError(quantization?.outputs ?? []);
  const [worstLayer] = byError(quantizedLayers);
  const [slowest] =
    profile?.rows.filter((row) => !row.isSimulated).sort((a, b) => b.seconds - a.seconds) ?? [];
  const copies = steps.filter(
    (step) => step.kind === "copy" && step.inputs.some((input) => input.device !== step.device),
  );
  return facts([
    [
      "Fallbacks",
      fallbacks.length
        ? link("fallbacks", `${plural(fallbacks.length, "op")} left on the CPU`)
        : "none",
    ],
    [
      "Transfers",
      copies.length &&
        `${copies.length} between devices, ${byteSize(sum(copies, (step) => step.bytes))} in all`,
    ],
    ["Inserted casts", data.casts.length ? link("casts", integer(data.casts.length)) : "none"],
    [
      "Quantized",
      quantization?.layers.length &&
        link(
          "quantization",
          `${quantizedLayers.length} of ${plural(quantization.layers.length, "layer")}`,
        ),
    ],
    [
      "Worst output",
      worstOutput && [nameOf(worstOutput.name), `: ${decibels(worstOutput.decibels)}`],
    ],
    ["Worst layer", worstLayer && [named(worstLayer), `: ${decibels(worstLayer.decibels)}`]],
    ["Slowest step", slowest && [named(slowest), `: ${duration(slowest.seconds)}`]],
    [
      "Roofline",
      boundedRows.length && link("time", `the CPU's kernels reach ${percent(rooflineShare)}`),
    ],
    ...data.warnings
      .filter((warning) => !warning.isFallback)
      .map((warning) => [
        "Warning",
        html("span", { class: "warning" }, shorten(warning.text, 1000)),
      ]),
  ]);
}

function summaryPage() {
  const ports = (kind) =>
    steps
      .filter((step) => step.kind === kind)
      .slice(0, MOST_LISTED)
      .map((step) => [[`${kind} `, stepLink(step)], code(step.type)]);
  const stepsOn = (device) => launches.filter((step) => step.device === device);
  const describeDevice = (device) => [
    [deviceTag(device), `, ${device.model}`],
    [
      bar(device.share, device.colour),
      ` ${percent(device.share)}`,
      muted(` of the work, in ${plural(stepsOn(device).length, "step")}`),
    ],
  ];
  const heaviest = launches
    .filter((step) => step.multiplyAdds)
    .sort((a, b) => b.multiplyAdds - a.multiplyAdds);
  const total = sum(heaviest, (step) => step.multiplyAdds);
  const rows = (search.words.length ? steps : heaviest.slice(0, 8)).map((step) => ({ step }));
  const columns = [
    nameColumn("Layer", (row) => row.step.title),
    {
      title: "Device",
      value: (row) => row.step.device.name,
      cell: (row) => deviceTag(row.step.device),
    },
    ...workColumns(),
    numberColumn("Of all", (row) => row.step.multiplyAdds / total || NaN, percent),
  ];
  if (search.words.length) return section("Steps that match", table(columns, rows));
  return [
    tiles(),
    html(
      "div",
      { class: "pair" },
      section("At a glance", findings()),
      section("Devices", facts(devices.map(describeDevice))),
    ),
    rows.length > 0 && section("Most multiply-adds", table(columns, rows)),
    html(
      "div",
      { class: "pair" },
      section("Signature", assumedSizes(), facts([...ports("input"), ...ports("output")])),
      section("Module", facts(data.metadata.map(([key, value]) => [key, code(value)]))),
    ),
  ];
}
