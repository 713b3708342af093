// Switches between the sections, and keeps the selection and the search in step with them.

const sections = [
  { id: "summary", title: "Summary", page: summaryPage },
  { id: "graph", title: "Graph" },
  { id: "fallbacks", title: "Fallbacks", page: fallbacksPage, count: fallbacks.length },
  { id: "casts", title: "Casts", page: castsPage, count: data.casts.length },
  { id: "quantization", title: "Quantization", page: quantizationPage },
  { id: "memory", title: "Memory", page: memoryPage },
  { id: "time", title: "Time", page: timePage },
];
const [view, details, tabs, searchBox, found] = ["view", "details", "tabs", "search", "found"].map(
  (id) => document.getElementById(id),
);
let selected, graphView;

function render() {
  const current = sections.find(({ id }) => `#${id}` === location.hash) ?? sections[0];
  for (const [i, tab] of [...tabs.children].entries())
    tab.ariaCurrent = sections[i] === current ? "page" : null;
  const content = current.page
    ? html("div", { class: "page" }, current.page())
    : (graphView ??= new GraphView()).node;
  if (content !== view.firstChild) view.replaceChildren(content);
  showSelection();
}

function showSelection() {
  found.textContent = describeMatches();
  for (const node of view.querySelectorAll(".selected")) node.classList.remove("selected");
  for (const node of view.querySelectorAll(`[data-step="${selected?.number}"]`))
    node.classList.add("selected");
  graphView?.draw();
}

function select(step) {
  selected = step;
  details.hidden = !step;
  details.replaceChildren(html("div", {}, step && describeStep(step)));
  details.scrollTop = 0;
  showSelection();
}

/** Selects a step, and brings it to the middle of the graph. */
function reveal(step) {
  location.hash = "graph";
  render();
  graphView.centreOn(step);
  select(step);
}

function onclick(event) {
  const step = steps[event.target.closest("[data-step]")?.dataset.step];
  if (step) (graphView?.node.isConnected ? reveal : select)(step);
}

function onkeydown(event) {
  if (event.target === searchBox) {
    const step = event.key === "Enter" && nextMatch(event.shiftKey ? -1 : 1);
    if (step) reveal(step);
  } else if (event.key === "/") {
    event.preventDefault();
    searchBox.select();
  } else if (event.key === "Escape") {
    select(undefined);
  } else if (event.key === "Enter" && event.target.matches("[data-step], th")) {
    event.target.click();
  }
}

document.title = `${shorten(data.model, 100)}: Ingot report`;
document.getElementById("model").textContent = shorten(data.model, 100);
for (const { id, title, count } of sections)
  tabs.append(
    html(
      "a",
      { href: `#${id}` },
      title,
      count > 0 && html("span", { class: "count" }, integer(count)),
    ),
  );
fill(document.body, { onclick, onkeydown }, []);
searchBox.addEventListener("input", () => {
  setQuery(searchBox.value);
  render();
});
addEventListener("hashchange", () => {
  render();
  view.scrollTop = 0;
});
render();
