// The section on a profile: each kernel's time, beside the least that the machine could take.

const limits = profile?.limits;
const isSimulated = profile?.rows.some((row) => row.isSimulated);

/** That of the largest measured footprint within `bytes`: the caches can do no better for them. */
const bandwidthFor = (bytes) =>
  (limits.bandwidths.findLast((entry) => entry.footprint <= bytes) ?? limits.bandwidths[0]).bytes;
const peakFor = (row) =>
  row.step.kernel.multipliesBytes ? limits.byteMultiplyAdds : limits.multiplyAdds;

const boundedRows = limits
  ? profile.rows.filter((row) => row.step?.device === devices[0] && row.calls && row.seconds)
  : [];
// By the time that a weight is needed again, all the others have passed through the caches.
const weightFootprint = sum(boundedRows, (row) => row.weightBytes / row.calls);
for (const row of boundedRows) {
  const bounds = [
    [row.multiplyAdds / (peakFor(row) || Infinity), "arithmetic"],
    [row.weightBytes / bandwidthFor(weightFootprint), "reading weights"],
    [row.bytes / bandwidthFor(row.bytes / row.calls), "moving data"],
  ];
  [row.least, row.bound] = bounds.reduce((a, b) => (b[0] > a[0] ? b : a));
}
const rooflineShare = sum(boundedRows, (row) => row.least) / sum(boundedRows, (row) => row.seconds);

const gigaflops = (multiplyAdds) => (2 * multiplyAdds) / 1e9;
const rateOf = (row) => gigaflops(row.multiplyAdds / row.seconds);
const intensityOf = (row) => (2 * row.multiplyAdds) / row.bytes;

function rooflineChart() {
  const rows = boundedRows.filter((row) => row.multiplyAdds && row.bytes);
  if (!rows.length) return undefined;
  const hasBytes =
    limits.byteMultiplyAdds > 0 && rows.some((row) => row.step.kernel.multipliesBytes);
  const peaks = [
    ["f32", gigaflops(limits.multiplyAdds)],
    ...(hasBytes ? [["int8", gigaflops(limits.byteMultiplyAdds)]] : []),
  ];
  const slopes = [...new Set([limits.bandwidths[0], limits.bandwidths.at(-1)])];
  const highest = most(peaks, ([, peak]) => peak);
  const ridges = slopes.map((slope) => highest / (slope.bytes / 1e9));
  const range = (values) => ({
    low: -most(values, (v) => -v) / 2,
    high: most(values, (v) => v) * 2,
    isLog: true,
    format: significant,
  });
  const x = {
    ...range([...rows.flatMap((row) => [intensityOf(row), 2 * intensityOf(row)]), ...ridges]),
    title: "Operations for each byte moved",
  };
  const y = {
    ...range([...rows.map(rateOf), ...peaks.map(([, peak]) => peak), highest / 5]),
    title: "GFLOP/s",
  };
  const { node, toX, toY } = chart({ x, y, height: 400 });

  const roof = (x1, y1, x2, y2) =>
    node.append(svg("line", { class: "roof", x1: toX(x1), y1: toY(y1), x2: toX(x2), y2: toY(y2) }));
  for (const [type, peak] of peaks) {
    roof(Math.max(x.low, peak / (slopes[0].bytes / 1e9)), peak, x.high, peak);
    const place = { x: toX(x.high) - 4, y: toY(peak) - 14, "text-anchor": "end" };
    node.append(
      svg("text", { class: "label", ...place }, `${type} peak: ${significant(peak)} GFLOP/s`),
    );
  }
  for (const [i, { footprint, bytes }] of slopes.entries()) {
    const rate = bytes / 1e9;
    const from = Math.max(x.low, y.low / rate);
    roof(from, from * rate, ridges[i], highest);
    const angle =
      (Math.atan2(toY(highest) - toY(from * rate), toX(ridges[i]) - toX(from)) * 180) / Math.PI;
    const transform = `translate(${toX(from)} ${toY(from * rate)}) rotate(${angle})`;
    node.append(
      svg(
        "text",
        { class: "label", x: 16, y: -6, transform },
        `${significant(rate)} GB/s over ${byteSize(footprint)}`,
      ),
    );
  }

  const slowest = most(rows, (row) => row.seconds);
  for (const row of rows.toSorted((a, b) => b.seconds - a.seconds)) {
    const place = {
      cx: toX(intensityOf(row)),
      cy: toY(rateOf(row)),
      r: 2.5 + 9 * Math.sqrt(row.seconds / slowest),
    };
    const lines = [row.name, `${duration(row.seconds)}, ${significant(rateOf(row))} GFLOP/s`];
    const colour = row.step.kernel.multipliesBytes ? "--gpu1" : "--cpu";
    node.append(mark(row, colour, lines, svg("circle", { class: "mark outlined", ...place })));
  }
  return [
    node,
    legend(
      swatch("--cpu", "floats"),
      hasBytes && swatch("--gpu1", "8-bit integers"),
      muted("A circle is a product on the CPU, and its area is its time."),
    ),
  ];
}

const colourOf = (row) => row.step?.device.colour ?? "--edge";

function timeChart(rows) {
  const y = { low: 0, high: most(rows, (row) => row.seconds), format: duration, title: "Time" };
  const { node, column } = columnChart(
    rows.length,
    "Kernels and copies, in the order in which they run",
    y,
  );
  for (const [index, row] of visibleColumns(rows, (row) => row.seconds)) {
    const shapes = row.least
      ? [column(index, row.seconds, "pale"), column(index, Math.min(row.least, row.seconds))]
      : column(index, row.seconds);
    node.append(mark(row, colourOf(row), [row.name, duration(row.seconds)], shapes));
  }
  return [
    node,
    boundedRows.length > 0 &&
      legend(muted("On the CPU, the solid part is the least time that the roofline allows.")),
  ];
}

function timePage() {
  if (!profile)
    return section(
      "No profile",
      paragraph(
        "To see each kernel's time against the roofline, profile the module and compile it again:",
      ),
      [
        "ingot run MODULE --inputs IN.npz --profile trace.json",
        "ingot compile MODEL [the same options] --report out.html --profile trace.json",
      ].map((line) => html("div", {}, code(line))),
    );
  const real = (value) => (row) => (row.isSimulated ? NaN : value(row) || NaN);
  const columns = [
    nameColumn("Layer", (row) => row.name),
    codeColumn("Kernel", (row) => row.step?.kernel.name ?? "copy"),
    {
      title: "Device",
      value: (row) => row.device,
      cell: (row) => swatch(colourOf(row), row.device + (row.isSimulated ? ", simulated" : "")),
    },
    numberColumn("Calls", (row) => row.calls, integer),
    numberColumn("Time", (row) => row.seconds, duration),
    numberColumn("Share", (row) => row.share, percent),
    numberColumn("GFLOP/s", real(rateOf), significant),
    numberColumn(
      "GB/s",
      real((row) => row.bytes / row.seconds / 1e9),
      significant,
    ),
    numberColumn(
      "Of the roofline",
      real((row) => row.least / row.seconds),
      (share) => [percent(share), bar(share, "--cpu")],
    ),
    { title: "Limit", value: (row) => row.bound ?? "" },
  ];
  const charted = profile.rows.filter((row) => !row.isSimulated);
  return [
    section(
      `A call takes ${duration(profile.seconds)}${isSimulated ? ", simulated" : ""}`,
      paragraph(
        `On ${plural(profile.threads, "thread")}; `,
        `its kernels and copies take ${duration(profile.total)}. `,
        `These are medians of ${plural(profile.timedCalls, "warm call")}.`,
      ),
      profile.notes.map((note) => html("p", { class: "warning" }, `Note: ${note}.`)),
      assumedSizes(),
      charted.length > 0 && timeChart(charted),
    ),
    section(
      boundedRows.length
        ? `The CPU's kernels reach ${percent(rooflineShare)} of the roofline`
        : "No roofline",
      paragraph(
        boundedRows.length > 0 &&
          "The peak and the bandwidths were measured by 'ingot run --profile', right " +
            "after the calls and on as many threads, with loops of nothing but multiply-adds or " +
            "loads. A busy machine lowers them. ",
        devices.length > 1 && "Only the CPU's limits are measured.",
      ),
      rooflineChart(),
    ),
    section(
      "Kernels",
      table(
        columns,
        profile.rows.toSorted((a, b) => b.seconds - a.seconds),
      ),
    ),
  ];
}
