// Builds elements. Text only ever becomes a text node, and the page's policy forbids any other way.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) node.style.setProperty(key, value);
    else node.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Isolated, so that a name in a right-to-left script does not reorder what stands beside it. */
const nameOf = (text, length = 200) => html("bdi", {}, shorten(text, length));
const code = (text) => html("code", {}, shorten(text, 2000));
const muted = (...children) => html("span", { class: "muted" }, children);
const paragraph = (...children) => html("p", {}, children);
const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);
const swatch = (colour, text) =>
  html("span", { class: "device", "--colour": `var(${colour})` }, text);
const deviceTag = (device) => swatch(device.colour, device.name);
const legend = (...children) => html("div", { class: "legend" }, children);

const bar = (share, colour) =>
  html("span", { class: "bar", "--share": `${100 * share}%`, "--colour": `var(${colour})` });

/** Pairs of a term and its value. Those with no value are left out. */
function facts(pairs) {
  const given = pairs.filter((pair) => pair?.[1]);
  return html(
    "dl",
    {},
    given.map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]),
  );
}

/** A click on an element with these attributes selects the step. */
const selects = (step) => (step ? { "data-step": step.number } : {});
const stepLink = (step, title = step.title) =>
  html("span", { class: "link", tabindex: 0, role: "link", ...selects(step) }, nameOf(title));

/**
 * The rows that match the search, a page at a time. A row may have a `step` and a `haystack`.
 * A column has a `title` and a `value` to sort by; it may have a `cell` to show, and a `class`.
 */
function table(columns, allRows) {
  const pageSize = 100;
  const rows = allRows.filter(isMatch);
  if (!rows.length) return paragraph("Nothing here matches the search.");
  const body = html("tbody");
  const more = html("button", { onclick: () => showMore(10 * pageSize) });

  function showMore(count) {
    const cell = (column, row) =>
      html("td", { class: column.class }, (column.cell ?? column.value)(row));
    for (const row of rows.slice(body.children.length, body.children.length + count))
      body.append(
        html(
          "tr",
          { tabindex: 0, ...selects(row.step) },
          columns.map((c) => cell(c, row)),
        ),
      );
    more.textContent = `Show more of the other ${integer(rows.length - body.children.length)}`;
    more.hidden = body.children.length === rows.length;
  }

  function sortBy(column, heading) {
    const order = heading.ariaSort ?? (column.class === "number" ? "ascending" : "descending");
    const sign = order === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = (a, b) => (a > b) - (a < b);
    rows.sort((a, b) => sign * compare(column.value(a), column.value(b)));
    body.replaceChildren();
    showMore(pageSize);
  }

  const headings = columns.map((column) => {
    const onclick = (event) => sortBy(column, event.currentTarget);
    return html("th", { class: column.class, tabindex: 0, onclick }, column.title);
  });
  showMore(pageSize);
  const head = html("thead", {}, html("tr", {}, headings));
  return html("div", { class: "scrolls" }, html("table", {}, head, body), more);
}

const nameColumn = (title, value) => ({
  title,
  value,
  class: "name",
  cell: (row) => nameOf(value(row)),
});
const codeColumn = (title, value) => ({ title, value, cell: (row) => code(value(row)) });
/** `value` gives NaN for an empty cell. */
const numberColumn = (title, value, format) => ({
  title,
  class: "number",
  value: (row) => (Number.isNaN(value(row)) ? -Infinity : value(row)),
  cell: (row) => (Number.isNaN(value(row)) ? "" : format(value(row), row)),
});
