// The sections on what the compiler did that nobody asked for: fallbacks and casts.

const layerColumn = nameColumn("Layer", (row) => labelOf(row.origin) || "unnamed");
const sourceColumns = (rows) =>
  rows.some((row) => row.origin.source) ? [nameColumn("Source", (row) => row.origin.source)] : [];

function workColumns() {
  const time = (row) =>
    row.step?.time && !row.step.time.isSimulated ? row.step.time.seconds : NaN;
  return [
    codeColumn("Kernel", (row) => row.step?.kernel?.name ?? ""),
    codeColumn("Result", (row) => row.step?.type ?? ""),
    numberColumn("Multiply-adds", (row) => row.step?.multiplyAdds || NaN, amount),
    ...(profile ? [numberColumn("Time", time, duration)] : []),
  ];
}

function fallbacksPage() {
  const preferred = devices[data.preferred];
  if (devices.length === 1)
    return section(
      "No fallbacks",
      paragraph("The model was compiled for the CPU, and all of it runs there."),
    );
  const columns = [
    layerColumn,
    ...sourceColumns(fallbacks),
    codeColumn("Op", (row) => row.op),
    {
      title: "Why",
      class: "prose",
      value: (row) => row.why.replace(", and falls back to the CPU", ""),
    },
    ...workColumns().slice(2),
  ];
  const inOrder = fallbacks.toSorted((a, b) => a.step?.number - b.step?.number || 0);
  const others = launches
    .filter((step) => step.device === devices[0] && !step.fallbacks.length)
    .map((step) => ({ step, origin: step.layers[0] }));
  const why =
    preferred.name === "npu"
      ? "quantize, dequantize or lay out tensors for the NPU, belong to a layer above"
      : "compute sizes or conditions that the host reads, cost less than their transfers would";
  return [
    fallbacks.length
      ? section(
          `${plural(fallbacks.length, "op")} left on the CPU`,
          paragraph("With --strict, the compiler would move each of these, or refuse the model."),
          table(columns, inOrder),
        )
      : section("No fallbacks", paragraph("No device refused an op that was meant for it.")),
    preferred !== devices[0] &&
      others.length > 0 &&
      section(
        "Other kernels on the CPU",
        paragraph(`These are no fallbacks of their own. They ${why}, or are pinned by --place.`),
        table(
          [
            layerColumn,
            codeColumn("Ops", (row) => row.step.kernel.ops.map((op) => op.name).join(" ")),
            ...workColumns(),
          ],
          others,
        ),
      ),
  ];
}

function castsPage() {
  if (!data.casts.length)
    return section(
      "No inserted casts",
      paragraph("No op mixes types, and --precision narrowed nothing."),
    );
  const group = (cause, title, text) => {
    const casts = data.casts.filter((cast) => cast.cause === cause);
    casts.sort((a, b) => a.isOfConstant - b.isOfConstant);
    const columns = [
      layerColumn,
      ...sourceColumns(casts),
      codeColumn("From", (cast) => cast.from),
      codeColumn("To", (cast) => cast.to),
      { title: "When", value: (cast) => (cast.isOfConstant ? "compiling" : "running") },
      { title: "Why", class: "prose", value: (cast) => cast.why },
    ];
    return (
      casts.length > 0 &&
      section(`${plural(casts.length, "cast")} ${title}`, paragraph(text), table(columns, casts))
    );
  };
  return [
    group(
      "promotion",
      "by type promotion",
      "The framework converts these operands silently. The compiler does the same, with a cast.",
    ),
    group(
      "--precision",
      "by --precision",
      "Most are part of a kernel's loads or stores, and take no pass over memory.",
    ),
  ];
}
