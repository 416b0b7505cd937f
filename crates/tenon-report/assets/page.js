// The page around the canvas: totals, search, a node's details and the charts.

const RANKED = 8;

const data = JSON.parse(byId("data").textContent);
const sqnrOf = new Map(data.sqnr);
const marked = new Set(data.problems.flatMap((problem) => problem.nodes));
const canvas = new Canvas(byId("canvas"), data.box, select);
let items = [];
let found = [];

const label = (item) => item.names[0] ?? item.op;
const sqnr = (item) => item.names.map((name) => sqnrOf.get(name)).findLast((value) => typeof value === "number");
const decibels = (value) => `${value.toFixed(1)} dB`;
const link = (text, click) => html("button", { click }, text);

function open(drawing) {
  byId("graphs").value = drawing;
  items = data.drawings[drawing].items;
  canvas.show(data.drawings[drawing]);
  canvas.mark("problem", (item) => item.names.some((name) => marked.has(name)));
  byId("details").replaceChildren(html("p", { class: "note" }, "Click a node for its shapes, attributes and source names."));
  byId("charts").replaceChildren(
    ranking("Lowest signal-to-noise ratio", sqnr, decibels, { ascending: true }),
    ranking("Multiply-adds", (item) => item.macs || undefined, metric),
    ranking("Weights", (item) => item.weight_bytes || undefined, (bytes) => metric(bytes, "B")),
    memory());
  search();
}

function visit(position) {
  select(position);
  canvas.centreOn(position);
}

function visitNamed(name) {
  const has = (item) => item.names.includes(name);
  open(data.drawings.findLastIndex((drawing) => drawing.items.some(has)));
  visit(items.findIndex(has));
}

function select(position) {
  const item = items[position];
  const operand = ({ type, from }) => (from === null ? `${type} constant` : link(type, () => visit(from)));
  const readers = [...items.keys()].filter((at) => items[at].operands.some(({ from }) => from === position));
  const facts = [
    ["Source names", item.names],
    ["Attributes", item.attributes ? [item.attributes] : []],
    ["Operands", item.operands.map(operand)],
    ["Results", item.results],
    ["Read by", readers.map((at) => link(label(items[at]), () => visit(at)))],
    ["Graphs", item.nested.map((drawing) => link(data.drawings[drawing].title, () => open(drawing)))],
    ["Multiply-adds", item.macs ? [metric(item.macs)] : []],
    ["Weights", item.weight_bytes ? [metric(item.weight_bytes, "B")] : []],
    ["Signal-to-noise ratio", sqnr(item) === undefined ? [] : [decibels(sqnr(item))]],
  ];
  const rows = facts.filter(([, values]) => values.length).flatMap(([name, values]) => fact(name, values));
  byId("details").replaceChildren(html("h2", {}, item.op), html("dl", {}, ...rows));
  canvas.select(position);
}

function fact(name, values) {
  return [html("dt", {}, name), ...values.map((value) => html("dd", {}, value))];
}

function ranking(title, measure, format, { ascending = false } = {}) {
  const rows = items.map((item, position) => [measure(item), position]).filter(([value]) => value !== undefined);
  if (!rows.length) return "";
  const largest = Math.max(...rows.map(([value]) => value));
  const bar = ([value, position]) =>
    html("button", { class: "bar", style: `--share: ${(100 * value) / largest}%`, click: () => visit(position) },
      html("span", {}, tail(label(items[position]), 38)), html("span", {}, format(value)));
  rows.sort(([a], [b]) => (ascending ? a - b : b - a));
  return html("section", {}, html("h2", {}, title), ...rows.slice(0, RANKED).map(bar));
}

function memory() {
  const steps = [...items.keys()].filter((position) => items[position].live_bytes !== null);
  if (!steps.length) return "";
  const peak = steps.reduce((a, b) => (items[b].live_bytes > items[a].live_bytes ? b : a));
  const height = (position) => items[position].live_bytes / (items[peak].live_bytes || 1);
  const outline = steps.map((position) => `V${1 - height(position)}h1`).join("");
  const click = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    visit(steps[Math.floor(((clientX - left) / width) * steps.length)] ?? peak);
  };
  return html("section", {},
    html("h2", {}, "Live tensors over time"),
    svg("svg", { id: "memory", viewBox: `0 0 ${steps.length} 1`, preserveAspectRatio: "none", click },
      svg("path", { d: `M0 1${outline}V1z` })),
    html("p", { class: "note" }, `The peak is ${metric(items[peak].live_bytes, "B")}, at `,
      link(tail(label(items[peak]), 36), () => visit(peak))));
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  const matches = (item) => query !== "" && [item.op, ...item.names].some((text) => text.toLowerCase().includes(query));
  found = [...items.keys()].filter((position) => matches(items[position]));
  canvas.mark("found", matches);
  byId("matches").textContent = query && `${found.length} found${found.length > 1 ? ", Enter for the next" : ""}`;
  visitNextFound();
}

function visitNextFound() {
  if (!found.length) return;
  visit(found[0]);
  found.push(found.shift());
}

function showProblems() {
  const drawn = new Set(data.drawings.flatMap((drawing) => drawing.items.flatMap((item) => item.names)));
  const node = (name) => html("dd", {}, drawn.has(name) ? link(name, () => visitNamed(name)) : name);
  const problem = ({ text, nodes }) => html("div", {}, html("p", {}, text), html("dl", { class: "note" }, ...nodes.slice(0, RANKED).map(node)));
  if (data.problems.length) byId("problems").append(html("h2", {}, "Cannot be compiled"), ...data.problems.map(problem));
}

document.title = byId("title").textContent = data.title;
byId("totals").append(...[
  ["Parameters", metric(data.totals.parameters)],
  ["Weights", metric(data.totals.weight_bytes, "B")],
  ["Multiply-adds", metric(data.totals.macs)],
  ["Peak of live tensors", metric(data.totals.peak_bytes, "B")],
].map(([name, value]) => html("div", {}, ...fact(name, [value]))));
byId("graphs").append(...data.drawings.map(({ title }, value) => html("option", { value }, title)).reverse());
byId("graphs").hidden = data.drawings.length === 1;
byId("graphs").onchange = (event) => open(Number(event.target.value));
byId("search").oninput = search;
byId("search").onkeydown = (event) => void (event.key === "Enter" && visitNextFound());
byId("zoom-in").onclick = () => canvas.zoom(1.5);
byId("zoom-out").onclick = () => canvas.zoom(1 / 1.5);
byId("fit").onclick = () => canvas.fit();
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
};
showProblems();
open(data.drawings.length - 1);
