// The page's data, with its positions turned into references. `drawing/mod.rs` says what the fields mean.

const data = JSON.parse(byId("data").textContent);
const { drawings } = data;

drawings.forEach((drawing, position) => {
  drawing.position = position;
  for (const tensor of drawing.tensors) Object.assign(tensor, { from: drawing.items[tensor.from], readers: [] });
  drawing.items.forEach((item, position) => {
    const [operands, results] = [item.operands, item.results].map((list) => list.map((at) => drawing.tensors[at]));
    Object.assign(item, { drawing, position, operands, results, nested: item.nested.map((at) => drawings[at]) });
    for (const tensor of new Set(operands)) tensor.readers.push(item);
    for (const nested of item.nested) nested.caller ??= item;
  });
});

const compiledDrawings = drawings.filter((drawing) => drawing.costs);
const sourceDrawings = drawings.filter((drawing) => !drawing.costs);
const opsOf = (drawings) => drawings.flatMap((drawing) => drawing.items).filter((item) => !item.is_port);

// TensorFlow's converter joins the names of all that it fuses, with the last op first.
const shortName = (name) => name.replace(/;.*/s, ";\u2026");
const label = (item) => shortName(item.name) || item.op;
const opLabel = (item) => (item.activation ? `${item.op} + ${item.activation}` : item.op);
const producers = (item) => item.operands.map((tensor) => tensor.from).filter(Boolean);
const readers = (item) => [...new Set(item.results.flatMap((tensor) => tensor.readers))];

// These are for compiled drawings, which form a tree under each entry.
const entryOf = (drawing) => (drawing.caller ? entryOf(drawing.caller.drawing) : drawing);
const withNested = (drawing) => [drawing, ...drawing.items.flatMap((item) => item.nested).flatMap(withNested)];

function peakItem(drawing) {
  const item = drawing.items[drawing.costs.peak_item];
  const inner = item && greatest(item.nested, (nested) => nested.costs.peak_bytes);
  return (inner && peakItem(inner)) ?? item;
}

// The tensors that are alive while an item runs, with those of the graphs around it.
function aliveDuring({ drawing, position }) {
  const own = drawing.costs.buffers.filter(({ items }) => items.start <= position && position < items.end);
  const around = drawing.caller ? aliveDuring(drawing.caller) : [];
  return [...own.map(({ tensor, bytes }) => ({ tensor: drawing.tensors[tensor], bytes })), ...around];
}

const sourcesByName = Map.groupBy(opsOf(sourceDrawings), (item) => item.name);

// The nodes of the file that a name may mean. A node in a function is named CALL/NODE.
function sourcesNamed(name, among = sourceDrawings) {
  const named = (name) => (sourcesByName.get(name) ?? []).filter((item) => among.includes(item.drawing));
  if (named(name).length) return named(name);
  for (const { index } of name.matchAll("/")) {
    const call = named(name.slice(0, index)).find((item) => item.nested.length);
    if (call) return sourcesNamed(name.slice(index + 1), reachedFrom(call));
  }
  return [];
}

function reachedFrom(call) {
  const reached = new Set(call.nested);
  for (const drawing of reached) drawing.items.flatMap((item) => item.nested).forEach((nested) => reached.add(nested));
  return [...reached];
}

// Each compiled op knows the nodes of the file that it stands for, and each of those the ops that it became.
for (const item of opsOf(compiledDrawings)) {
  item.origins = item.sources.map((name) => ({ name, nodes: sourcesNamed(name) }));
  for (const { nodes } of item.origins) if (nodes.length === 1) (nodes[0].became ??= []).push(item);
}

// Where a source node is best seen. Of the ops that it became, those that only adapt a layout or a type come last.
const isAdapter = (item) => ["transpose", "reshape", "quantize", "dequantize", "pad", "cast"].includes(item.op);
const mainOp = (items) => greatest(items, (item) => (item.own_macs !== 0 ? 2 : isAdapter(item) ? 0 : 1));
