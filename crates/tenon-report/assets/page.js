// Where the user is, and the controls that change it. The address holds the graph and the node, so that it can be
// shared, and the history entry holds the view and the search.

// Browsers limit how often a page may write its history.
const REMEMBER_AFTER_MS = 200;

let here = {};
let rememberTimer;

const canvas = new Canvas(byId("canvas"), data.box_size, {
  onPick: (item) => go({ drawing: here.drawing, item }),
  onMove: rememberSoon,
});
const search = new Search({
  onChange: (items) => (canvas.mark("found", items), rememberSoon()),
  onChoose: visit,
});

const address = ({ drawing, item }) => `#graph=${drawing.position}${item ? `&node=${item.position}` : ""}`;

function remember() {
  clearTimeout(rememberTimer);
  history.replaceState({ view: canvas.view, query: search.field.value }, "", address(here));
}

function rememberSoon() {
  clearTimeout(rememberTimer);
  rememberTimer = setTimeout(remember, REMEMBER_AFTER_MS);
}

// Makes a history entry, which Back leaves.
function go(place) {
  if (address(place) !== address(here)) {
    remember();
    history.pushState(null, "", address(place));
  }
  show(place);
  rememberSoon();
}

function visit(item) {
  go({ drawing: item.drawing, item });
  canvas.centreOn(item);
}

function show({ drawing, item }) {
  if (drawing !== here.drawing) {
    byId("graphs").value = drawing.position;
    fill(byId("totals"), totals(drawing));
    fill(byId("overview"), overview(drawing)).scrollTop = 0;
    canvas.show(drawing);
  }
  here = { drawing, item };
  fill(byId("details"), details(item)).scrollTop = 0;
  canvas.mark("selected", [item]);
  showPanel(item ? "details" : "overview");
}

// A narrow window has room for one of the two.
function showPanel(name) {
  document.body.dataset.panel = name;
  for (const tab of byId("tabs").children) tab.setAttribute("aria-pressed", tab.value === name);
}

function restore() {
  const [saved, asked] = [history.state, new URLSearchParams(location.hash.slice(1))];
  const position = (name) => Number.parseInt(asked.get(name), 10);
  const [drawing, firstProblem] = [drawings[position("graph")], data.problems.flatMap(({ items }) => items)[0]];
  show(drawing ? { drawing, item: drawing.items[position("node")] } : { drawing: firstProblem?.drawing ?? drawings[0], item: firstProblem });
  search.run(saved?.query);
  if (saved) canvas.look(saved.view);
  else if (here.item) canvas.centreOn(here.item);
}

// Up and down follow the nearest edge. Left and right stay in the row.
function neighbour(item, key) {
  const offset = (other, axis) => other.centre[axis] - item.centre[axis];
  const beside = (side) => item.drawing.items.filter((other) => offset(other, 1) === 0 && offset(other, 0) * side > 0);
  const candidates = { ArrowUp: producers, ArrowDown: readers, ArrowLeft: () => beside(-1), ArrowRight: () => beside(1) };
  return greatest(candidates[key](item), (other) => -Math.abs(offset(other, 1)) * 1e3 - Math.abs(offset(other, 0)));
}

function step(key) {
  const { drawing, item } = here;
  const next = item ? neighbour(item, key) : drawing.items[0];
  if (!next) return;
  // A walk is one entry of the history.
  show({ drawing, item: next });
  canvas.reveal(next);
  rememberSoon();
}

function shortcut({ key, target }) {
  const { drawing, item } = here;
  if (key === "Escape") return () => (target.closest("input") ? byId("canvas").focus() : go({ drawing }));
  if (target.closest("input, select")) return null;
  if (key.startsWith("Arrow")) return () => step(key);
  if (key === "Enter" && item?.nested.length && !target.closest("button, summary")) return () => go({ drawing: item.nested.at(-1) });
  const [zoomIn, zoomOut] = [() => canvas.zoom(1.5), () => canvas.zoom(1 / 1.5)];
  return { "/": () => search.field.select(), "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: () => canvas.fit() }[key];
}

function listGraphs() {
  const option = ({ title, position }) => html("option", { value: position }, title);
  const group = (label, drawings) => drawings.length && html("optgroup", { label }, drawings.map(option));
  fill(byId("graphs"), group("After tenon's passes", compiledDrawings), group("In the source file", sourceDrawings));
  byId("graphs").hidden = drawings.length === 1;
}

document.title = byId("title").textContent = data.title;
listGraphs();
canvas.mark("problem", isBroken ? [...data.problems, ...refusals].flatMap(({ items }) => items) : []);
canvas.mark("banded", data.bands.flatMap(({ items }) => items));
byId("graphs").onchange = ({ target }) => go({ drawing: drawings[target.value] });
byId("tabs").onclick = ({ target }) => target.value && showPanel(target.value);
byId("zoom-in").onclick = () => canvas.zoom(1.5);
byId("zoom-out").onclick = () => canvas.zoom(1 / 1.5);
byId("fit").onclick = () => canvas.fit();
document.onkeydown = (event) => {
  const action = !event.altKey && !event.ctrlKey && !event.metaKey && shortcut(event);
  if (!action) return;
  event.preventDefault();
  action();
};
window.onpopstate = restore;
window.onbeforeunload = remember;
restore();
