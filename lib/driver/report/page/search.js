// What the search box selects. Every word of a query must occur, in any case.

const search = { words: [], steps: [], position: -1 };

for (const step of steps) {
  const ops = step.kernel?.ops.map((op) => op.name) ?? [];
  const words = [step.title, step.kind, step.device.name, step.type, step.kernel?.name, ...ops];
  if (step.fallbacks.length) words.push("fallback");
  step.haystack = words.concat(step.layers.map(wordsOf)).join("\n").toLowerCase();
}

/** Of a step, or of anything else with a `haystack` or a `step`. */
function isMatch(item) {
  return search.words.every(
    (word) => item.haystack?.includes(word) || item.step?.haystack.includes(word),
  );
}

function setQuery(query) {
  search.words = query.toLowerCase().split(/\s+/).filter(Boolean);
  search.steps = search.words.length ? steps.filter(isMatch) : [];
  search.position = -1;
  for (const step of steps) step.isFound = false;
  for (const step of search.steps) step.isFound = true;
}

/** `direction` is 1 or -1. Undefined if nothing matches. */
function nextMatch(direction) {
  const count = search.steps.length;
  if (count)
    search.position =
      (Math.max(search.position, Math.min(-direction, 0)) + direction + count) % count;
  return search.steps[search.position];
}

function describeMatches() {
  if (!search.words.length) return "";
  if (search.position < 0) return `${integer(search.steps.length)} found`;
  return `${integer(search.position + 1)} of ${integer(search.steps.length)}`;
}
