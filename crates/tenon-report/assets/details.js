// The panel about the selected node.

const itemLink = (item, text = label(item)) => link(text, () => visit(item));
const linkWithOp = (item, text) => html("div", {}, itemLink(item, text), html("span", { class: "note" }, ` ${item.op}`));
const drawingLink = (drawing) => link(drawing.title, () => go({ drawing }));

function details(item) {
  if (!item) return html("section", {}, note("Click a node for its tensors, its costs and its source. The arrow keys then move along the graph."));
  const { noise, raised, bands } = item;
  const facts = [
    [item.is_port ? "Signal-to-noise ratio" : "Signal to this layer's own noise", noise && decibels(noise.sqnr)],
    ["Decisions that agree with the source", typeof noise?.agreement === "number" && percent(noise.agreement, 1)],
    ["Kept at higher precision", raised?.reason],
    ["Bands", bands && describeBands(bands)],
    ["Graphs", item.nested.map(drawingLink)],
    ["Iterations", item.op === "while" && item.drawing.costs && iterations(item.iterations)],
    ["Multiply-adds", work(item)],
    ["Weights", item.weight_bytes && exact(item.weight_bytes, "B")],
    ["Attributes", item.attributes],
  ];
  const connections = [
    ["Operands", shortList(item.operands, (tensor) => tensorFacts(tensor, true), 24)],
    ["Results", shortList(item.results, (tensor) => tensorFacts(tensor, false), 24)],
    ["Read by", shortList(readers(item), (reader) => linkWithOp(reader))],
    ["Stands for", item.origins?.map(({ name, nodes }) => (nodes.length === 1 ? linkWithOp(nodes[0], shortName(name)) : name))],
    ["Became", item.became?.map((op) => itemLink(op, opLabel(op)))],
  ];
  const list = (facts) => html("dl", { class: "facts" }, facts.map(([name, values]) => fact(name, values)));
  return [
    section("node", opLabel(item),
      html("p", { class: "name" }, item.name),
      item.problems?.map((problem) => reason(problem, isBroken ? "bad" : "note")),
      list(facts)),
    typeof item.live_bytes === "number" && memoryDuring(item),
    html("section", { id: "connections" }, list(connections)),
  ];
}

function fact(name, ...values) {
  const given = values.flat(Infinity).filter(Boolean);
  return given.length && [html("dt", {}, name), given.map((value) => html("dd", {}, value))];
}

function reason({ target, cause, help }, style) {
  return html("p", { class: `reason ${style}` }, target && `${target} refuses this: `, cause, help && `\nHelp: ${help}`);
}

const describeBands = ({ layers, count, buffer_bytes }) =>
  `${counted(layers.length, "layer")} in ${counted(count, "band")} of rows, with ${exact(buffer_bytes, "B")} of line buffers`;

const iterations = (count) => (count === null ? "known only at run time" : exact(count));

function work({ macs, own_macs, drawing }) {
  if (macs === undefined || (macs === 0 && own_macs === 0)) return [];
  const total = entryOf(drawing).costs.macs;
  const inAll = macs === null ? "known only at run time" : exact(macs) + (total ? `, ${percent(macs, total)} of all` : "");
  return [inAll, own_macs && own_macs !== macs && `${exact(own_macs)} in each iteration`];
}

function tensorFacts({ name, type, from, values, quantization }, isOperand) {
  const text = [name && shortName(name), type].filter(Boolean).join(" ");
  const heading = !isOperand ? text : from ? itemLink(from, text) : `${text} constant${values ? ` ${values}` : ""}`;
  return html("div", {}, heading, quantization && html("div", { class: "note" }, scales(quantization)));
}

function scales({ axis, block, count, least, greatest, scales, zero_points }) {
  if (axis === null) return `scale ${scales[0]}, zero point ${zero_points[0]}`;
  const range = `${counted(count, "scale")} ${block ? `for blocks of ${block}` : `along axis ${axis}`}, from ${least} to ${greatest}`;
  const row = (tag, ...cells) => html("tr", {}, cells.map((cell) => html(tag, {}, String(cell))));
  const table = () => html("table", {},
    row("th", "channel", "scale", "zero point"), scales.map((scale, at) => row("td", at, scale, zero_points[at])));
  return scales.length ? disclosure(range, table) : range;
}

function memoryDuring(item) {
  const alive = aliveDuring(item).sort((a, b) => b.bytes - a.bytes);
  const inner = greatest(item.nested, (nested) => nested.costs.peak_bytes);
  const total = sum(alive.map(({ bytes }) => bytes)) + (inner?.costs.peak_bytes ?? 0);
  const row = ({ tensor: { from, type }, bytes }) => bar(bytes / total, `${label(from)} ${type}`, exact(bytes, "B"), () => visit(from));
  return section("alive", `Alive here: ${exact(total, "B")}`,
    item.bands && note("These are the whole tensors. In bands, only some rows of them exist at a time."),
    inner && bar(inner.costs.peak_bytes / total, inner.title, exact(inner.costs.peak_bytes, "B"), () => go({ drawing: inner })),
    shortList(alive, row, 4));
}

function bar(share, text, figure, click) {
  return html("button", { class: "bar", style: `--share: ${100 * share}%`, title: text, click },
    html("span", {}, html("bdi", {}, text)), html("span", {}, figure));
}
