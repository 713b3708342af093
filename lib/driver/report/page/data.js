// The compiler's data, with its indices turned into references.
//
//   steps         what a call does, in order: input, kernel, copy, control, variable or output
//   kernels       the ops of each compiled kernel, which several steps may share
//   origins       the nodes of the model: name, module path and source line
//   arenas        working memory, and the buffers in it with their first and last steps
//   sizes         the values of symbols for which dynamic amounts were counted
//   warnings      what the compiler printed; a fallback lists each of its ops
//   casts, quantization, profile, devices, metadata

const data = JSON.parse(document.getElementById("data").textContent);
const { steps, devices, origins, profile, quantization } = data;
const launches = steps.filter((step) => step.kind === "kernel");

const labelOf = (origin) =>
  origin.node && origin.module
    ? `${origin.node} (${origin.module})`
    : origin.node || origin.module || origin.source;
const wordsOf = (origin) => `${origin.node}\n${origin.module}\n${origin.source}`;

for (const device of devices) {
  const gpu = device.name.split(":")[1];
  device.colour = gpu ? `--gpu${gpu % 4}` : `--${device.name}`;
}
for (const origin of origins) origin.steps = [];

for (const [number, step] of steps.entries()) {
  Object.assign(step, { number, outputs: [], fallbacks: [], casts: [], quantized: [] });
  step.device = devices[step.device];
  step.kernel = data.kernels[step.kernel];
  step.inputs = step.inputs.map((input) => steps[input]);
  for (const input of step.inputs) input.outputs.push(step);
  step.layers = (step.layers ?? []).map((origin) => origins[origin]);
  step.title ||= (step.layers[0] && labelOf(step.layers[0])) || step.kernel?.name || step.kind;
  if (step.kernel?.isRegion && step.layers.length > 1)
    step.title += ` and ${step.layers.length - 1} more`;
  if (step.kernel) step.kernel.uses = (step.kernel.uses ?? 0) + 1;
  const all = [...step.layers, ...(step.opOrigins ?? []).flat().map((origin) => origins[origin])];
  for (const origin of new Set(all)) if (labelOf(origin)) origin.steps.push(step);
}

/** Of the steps that hold a part of a node, the one that does its work. */
function stepOf(origin, among = origin?.steps ?? []) {
  const own = among.filter((step) => step.layers[0] === origin);
  const named = among.filter((step) => step.layers.includes(origin));
  return own.find((step) => step.multiplyAdds) ?? own.at(-1) ?? named[0] ?? among[0];
}

/** A warning is for all ops of one kind and reason: "sin (2 ops) cannot run on cuda, ...". */
const fallbacks = data.warnings
  .filter((warning) => warning.isFallback)
  .flatMap((warning) => {
    const [, op, why] = warning.text.match(/^(\S+) (?:\(\d+ ops\) )?(.*)/s);
    return warning.origins.map((number) => {
      const origin = origins[number];
      const onHost = origin.steps.filter((step) => step.device === devices[0]);
      const holding = onHost.filter((step) => step.kernel?.ops.some(({ name }) => name === op));
      const step = stepOf(origin, holding.length ? holding : onHost);
      const fallback = {
        origin,
        step,
        op,
        why,
        haystack: `${wordsOf(origin)}\n${op} ${why}`.toLowerCase(),
      };
      step?.fallbacks.push(fallback);
      return fallback;
    });
  });

for (const cast of data.casts) {
  cast.origin = origins[cast.origin];
  cast.step = stepOf(cast.origin);
  cast.step?.casts.push(cast);
  cast.haystack = [wordsOf(cast.origin), cast.from, cast.to, cast.why].join("\n").toLowerCase();
}

if (quantization) {
  const byName = new Map(origins.map((origin) => [origin.node, origin]));
  for (const entry of [...quantization.layers, ...quantization.outputs])
    entry.decibels = Number(entry.decibels);
  for (const layer of quantization.layers) {
    // The quantizer numbers the layers that share a name.
    layer.step = stepOf(byName.get(layer.name) ?? byName.get(layer.name.replace(/#\d+$/, "")));
    layer.step?.quantized.push(layer);
    layer.title = labelOf({ node: layer.name, module: layer.module });
    layer.haystack = `${layer.title}\n${layer.whyFloat}`.toLowerCase();
  }
}

if (profile) {
  profile.total = sum(profile.rows, (row) => row.seconds);
  for (const row of profile.rows) {
    row.step = launches[row.site];
    if (row.step) row.step.time = row;
    row.share = row.seconds / (profile.total || 1);
    row.haystack = `${row.name}\n${row.device}`.toLowerCase();
  }
}
