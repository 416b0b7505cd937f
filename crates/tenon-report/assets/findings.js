// Ties what the compiler found to the items that it is about. `findings.rs` says what the fields mean.

for (const problem of data.problems) problem.items = problem.nodes.flatMap((name) => sourcesNamed(name));
for (const { target, refusal } of data.verdicts.filter(({ refusal }) => refusal)) {
  const compiled = opsOf(compiledDrawings).filter((item) => item.sources.includes(refusal.nodes[0]));
  const items = compiled.length ? [mainOp(compiled)] : refusal.nodes.flatMap((name) => sourcesNamed(name));
  Object.assign(refusal, { target, items });
}

// A model that some target takes is healthy, whatever the others say.
const refusals = data.verdicts.map(({ refusal }) => refusal).filter(Boolean);
const isBroken = data.problems.length > 0 || (refusals.length > 0 && refusals.length === data.verdicts.length);
for (const problem of [...data.problems, ...refusals]) {
  for (const item of problem.items) (item.problems ??= []).push(problem);
}

const compiledOps = opsOf(compiledDrawings);
const opsByName = Map.groupBy(compiledOps, (item) => item.name);
for (const bands of data.bands) {
  bands.items = bands.layers.map((name) => mainOp(opsByName.get(name) ?? [])).filter(Boolean);
  for (const item of bands.items) item.bands = bands;
}

// Conversions carry the number of the node that they serve, and a later pass may have given that node another op.
const opsByNumber = Map.groupBy(compiledOps.flatMap((item) => item.numbers.map((number) => [number, item])), ([number]) => number);
function itemOf({ name, op, number }) {
  if (op === "output") {
    const isIt = (item) => item.is_port && item.op === op && [item.name, `${item.drawing.title}:${item.name}`].includes(name);
    return compiledDrawings.filter((drawing) => !drawing.caller).flatMap(({ items }) => items).find(isIt);
  }
  const made = (opsByNumber.get(number) ?? []).map(([, item]) => item);
  return made.find((item) => item.op === op) ?? mainOp(made.filter((item) => !isAdapter(item)));
}

const { quantization } = data;
for (const [key, findings] of [["noise", [...quantization.outputs, ...quantization.layers]], ["raised", quantization.raised]]) {
  for (const finding of findings) {
    finding.item = itemOf(finding.subject);
    if (finding.item) finding.item[key] ??= finding;
  }
}
