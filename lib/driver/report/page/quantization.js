// The section on the error that quantizing adds, in all and for each layer.

/** As in the terminal's report: below this, the error is over a quarter of the signal. */
const ALARMING_DECIBELS = 12;

const quantizedLayers = quantization?.layers.filter((layer) => !layer.whyFloat) ?? [];
const byError = (entries) => entries.toSorted((a, b) => a.decibels - b.decibels || 0);

function sqnrMeaning() {
  const samples = plural(quantization.rankingSamples, "sample");
  return quantization.rankingSamples
    ? `the SQNR of the outputs with only the layer quantized, on ${samples}`
    : "the SQNR of the layer's weights";
}

function errorChart() {
  const { layers } = quantization;
  const finite = quantizedLayers.map((layer) => layer.decibels).filter(Number.isFinite);
  const low = Math.min(0, -most(finite, (value) => -value));
  const high =
    10 *
    Math.ceil(
      Math.max(
        10,
        most(finite, (value) => value),
      ) /
        10 +
        0.1,
    );
  const y = { low, high, format: (value) => `${value} dB`, title: "SQNR; lower is worse" };
  const { node, column } = columnChart(layers.length, "Layers, in the model's order", y);
  const worst = new Set(
    byError(quantizedLayers).slice(0, Math.min(5, Math.ceil(quantizedLayers.length / 5))),
  );
  for (const [index, layer] of visibleColumns(layers, (layer) =>
    layer.whyFloat ? -Infinity : -layer.decibels,
  )) {
    const colour = layer.whyFloat ? "--edge" : worst.has(layer) ? "--warn" : "--cpu";
    const text = layer.whyFloat ? `in float: ${layer.whyFloat}` : decibels(layer.decibels);
    const shape = layer.whyFloat ? column(index, high, "pale") : column(index, layer.decibels);
    node.append(mark(layer, colour, [layer.title, text], shape));
  }
  const hasFloat = layers.length > quantizedLayers.length;
  return [
    node,
    legend(
      swatch("--warn", "worst"),
      swatch("--cpu", "quantized"),
      hasFloat && swatch("--edge", "kept in float"),
    ),
  ];
}

function outputErrors() {
  const { outputs, samples } = quantization;
  const cell = (value) =>
    html("span", { class: value < ALARMING_DECIBELS ? "warning" : undefined }, decibels(value));
  if (outputs.length)
    return [
      paragraph(
        `The SQNR of the whole model against float, on ${plural(samples, "sample")}. `,
        "Each 6 dB halve the error.",
      ),
      facts(
        byError(outputs)
          .slice(0, MOST_LISTED)
          .map((output) => [nameOf(output.name), cell(output.decibels)]),
      ),
    ];
  return paragraph(
    "The error of the outputs is unmeasured: ",
    samples
      ? "none can be compared element by element."
      : "--calibrate gives samples to measure it on.",
  );
}

function quantizationPage() {
  if (!quantization?.layers.length) {
    const isQuantized = data.kernels.some(
      (kernel) => kernel.multipliesBytes || kernel.ops.some((op) => op.name === "dequantize"),
    );
    return isQuantized
      ? section(
          "Quantized before it was compiled",
          paragraph("The model keeps its scales. Measuring its error would take the float model."),
        )
      : section(
          "Not quantized",
          paragraph("With --quantize and --calibrate, this section shows each layer's error."),
        );
  }
  const all = plural(quantization.layers.length, "layer");
  const inFloat = quantization.layers.filter((layer) => layer.whyFloat);
  const layer = nameColumn("Layer", (row) => row.title);
  const device = {
    title: "Device",
    value: (row) => row.step?.device.name ?? "",
    cell: (row) => row.step && deviceTag(row.step.device),
  };
  const relative = (row) => 10 ** (-row.decibels / 20);
  const largest =
    most(quantizedLayers.map(relative).filter(Number.isFinite), (value) => value) || 1;
  const error = (value) => [
    `${significant(100 * value)}%`,
    bar(Math.min(1, value / largest), "--warn"),
  ];
  return [
    section(
      `${quantizedLayers.length} of ${all} are quantized as ${quantization.scheme}`,
      outputErrors(),
    ),
    quantizedLayers.length > 0 &&
      section(
        "Error of each layer",
        paragraph(
          `A column is ${sqnrMeaning()}. --keep-float or --min-sqnr leaves the worst in float.`,
        ),
        errorChart(),
        table(
          [
            layer,
            device,
            numberColumn("SQNR", (row) => row.decibels, decibels),
            numberColumn("Error over signal", relative, error),
          ],
          byError(quantizedLayers),
        ),
      ),
    inFloat.length > 0 &&
      section(
        "Kept in float",
        table(
          [layer, device, { title: "Why", class: "prose", value: (row) => row.whyFloat }],
          inFloat,
        ),
      ),
  ];
}
