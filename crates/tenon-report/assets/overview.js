// The header's totals, and the panel about the graph as a whole.

function totals(drawing) {
  const entry = drawing.costs ? entryOf(drawing) : compiledDrawings[0];
  const figures = !entry ? [["Nodes", exact(opsOf(sourceDrawings).length)]] : [
    ["Parameters", metric(data.weights.parameters), exact(data.weights.parameters)],
    ["Weights", metric(data.weights.bytes, "B"), exact(data.weights.bytes, "B")],
    ["Ops", exact(opsOf(compiledDrawings).length)],
    ["Multiply-adds", metric(entry.costs.macs), exact(entry.costs.macs)],
    ["Peak of live tensors", metric(entry.costs.peak_bytes, "B"), exact(entry.costs.peak_bytes, "B")],
    ...data.device_bytes.map(([name, bytes]) => [name, metric(bytes, "B"), exact(bytes, "B")]),
  ];
  return figures.map(([name, rough, title = rough]) => html("div", { title }, fact(name, rough)));
}

function overview(drawing) {
  const items = drawing.costs ? withNested(drawing).flatMap(({ items }) => items) : [];
  return [
    problems(),
    situation(drawing),
    drawing.costs && [accuracy(), costliest(drawing, items), memory(drawing), banded(), heaviest(items)],
    targets(),
  ];
}

function problems() {
  const where = ({ items }) => shortList(items, (item) => html("div", {}, itemLink(item)));
  const all = isBroken ? [...data.problems, ...refusals] : [];
  return all.length && section("problems", "Cannot be compiled", all.map((problem) => [reason(problem, ""), where(problem)]));
}

function targets() {
  const verdict = ({ target, refusal }) => refusal
    ? disclosure(`${target}: not with the default options`, () => [reason({ ...refusal, target: null }, "note"), refusal.items.map((item) => itemLink(item))])
    : html("p", {}, `${target}: compiles`);
  return !isBroken && data.verdicts.length && section("targets", "Targets", data.verdicts.map(verdict));
}

function situation({ title, costs, caller }) {
  if (costs && !caller) return null;
  const isBranch = caller?.op === "if";
  const runs = !costs ? "These are the file's own nodes, as they are written."
    : costs.runs === null ? "How often it runs is known only at run time."
    : `It runs ${isBranch ? "at most " : ""}${counted(costs.runs, "time")} in a call of the model.`;
  return section("situation", title, note(runs, caller && [" It belongs to ", itemLink(caller), "."]));
}

// `rows` are pairs of an item and its figure, in order.
function ranking(rows, format) {
  const largest = greatest(rows, ([, figure]) => figure)?.[1];
  return shortList(rows, ([item, figure]) => bar(Math.max(figure, 0) / largest, label(item), format(figure), () => visit(item)));
}

const ranked = (items, measure) => items.map((item) => [item, measure(item)]).sort(([, a], [, b]) => b - a);

// The lists are the quantizer's own. A row leads nowhere if a later pass left nothing of its node.
function accuracy() {
  const { samples, outputs, layers, raised } = quantization;
  const row = (share, figure, { subject, item }) => bar(share, shortName(subject.name), figure, () => item && visit(item));
  const noises = (list) => {
    const best = greatest(list, ({ sqnr }) => sqnr).sqnr;
    return shortList(list, (noise) => row(Math.max(noise.sqnr, 0) / best, decibels(noise.sqnr), noise));
  };
  const alike = ([reason, nodes]) => [note(reason), shortList(nodes, (node) => row(0, node.subject.op, node), 4)];
  return [
    outputs.length && section("outputs", "Signal-to-noise ratio", note(`Against the source, on ${counted(samples, "sample")}.`), noises(outputs)),
    layers.length && section("noisiest", "The layers that lose most", noises(layers)),
    raised.length && section("raised", "Kept at higher precision", [...Map.groupBy(raised, ({ reason }) => reason)].map(alike)),
  ];
}

function banded() {
  const group = (bands) => [note(describeBands(bands)), shortList(bands.items, (item) => bar(0, label(item), opLabel(item), () => visit(item)))];
  return data.bands.length && section("bands", "Computed in bands", note("These layers have a dashed outline."), data.bands.map(group));
}

function costliest(drawing, items) {
  const layers = items.filter((item) => !item.is_port && item.own_macs !== 0);
  const total = entryOf(drawing).costs.macs;
  const contents = total !== null
    ? ranking(ranked(layers, (item) => item.macs), (macs) => `${metric(macs)}\u2003${percent(macs, total || 1)}`)
    : layers.some((item) => item.own_macs === null)
      ? note("They depend on a size that is known only at run time. To fix a dynamic dim, add --dim or --input-shape.")
      : [note("A loop's length is known only at run time, so these are for one iteration."), ranking(ranked(layers, (item) => item.own_macs), metric)];
  return layers.length && section("costliest", "Multiply-adds", contents);
}

function heaviest(items) {
  const rows = ranked(items.filter((item) => item.weight_bytes), (item) => item.weight_bytes);
  return rows.length && section("heaviest", "Weights", ranking(rows, (bytes) => metric(bytes, "B")));
}

function memory(drawing) {
  const [steps, peak] = [opsOf([drawing]), peakItem(drawing)];
  if (!peak) return null;
  const { peak_bytes } = drawing.costs;
  const outline = steps.map((item) => `V${1 - item.live_bytes / (peak_bytes || 1)}h1`).join("");
  const click = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    visit(steps[Math.floor(((clientX - left) / width) * steps.length)] ?? peak);
  };
  const chart = { viewBox: `0 0 ${steps.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": "Bytes alive at each op", click };
  return section("memory", "Live tensors over time",
    svg("svg", chart, svg("path", { d: `M0 1${outline}V1z` })),
    note(`The peak is ${exact(peak_bytes, "B")}, at `, itemLink(peak)));
}
