// Finds nodes in every graph, by their names, their tensors' names and their ops.

const SHOWN_MATCHES = 50;

let searchIndex;

// Each item with the texts that lead to it. A node of the file leads to what it became, if it became anything.
function indexed() {
  const texts = new Map();
  const add = (item, kind, text) => {
    if (!texts.has(item)) texts.set(item, []);
    if (text) texts.get(item).push({ kind, text, lowered: text.toLowerCase() });
  };
  const compiledPorts = new Set(compiledDrawings.flatMap(({ items }) => items.filter((it) => it.is_port).map((it) => it.name)));
  for (const item of drawings.flatMap((drawing) => drawing.items)) {
    if (item.is_port && !item.drawing.costs && compiledPorts.has(item.name)) continue;
    const target = item.became ? heir(item) : item;
    for (const name of [item.name, ...item.sources]) add(target, "node", name);
    const constants = item.operands.filter((tensor) => !tensor.from);
    for (const tensor of [...item.results, ...constants]) add(target, "tensor", tensor.name);
    for (const op of [item.op, item.activation]) add(target, "op", op);
  }
  return texts;
}

// A norm leads to the op of its own name, and not to the layer that took over its weights.
const heir = ({ name, became }) => became.find((op) => op.name === name && !isAdapter(op)) ?? mainOp(became);

// Lower is better: the text itself, in any case, a whole part of a path, the start of one, anywhere.
function closeness({ text, lowered }, query) {
  const sought = query.toLowerCase();
  if (!lowered.includes(sought)) return Infinity;
  const parts = lowered.split(/[/.:;_]/);
  const segments = lowered.split(/[/;]/);
  const tests = [text === query, lowered === sought, segments.includes(sought), parts.includes(sought)];
  return [...tests, parts.some((part) => part.startsWith(sought)), true].indexOf(true);
}

function find(query) {
  if (!query) return [];
  searchIndex ??= indexed();
  const matches = [];
  for (const [item, texts] of searchIndex) {
    const best = greatest(texts, (text) => -closeness(text, query));
    const rank = best ? closeness(best, query) : Infinity;
    if (rank < Infinity) matches.push({ item, rank, ...best });
  }
  const lateness = ({ item, kind, text }) => (!item.drawing.costs ? 3 : isAdapter(item) ? 2 : kind === "node" && text !== item.name ? 1 : 0);
  return matches.sort((a, b) => a.rank - b.rank || lateness(a) - lateness(b));
}

// The search field with its list. Enter goes to the next match, and the arrows choose one.
class Search {
  constructor({ onChange, onChoose }) {
    Object.assign(this, { onChange, onChoose, field: byId("search"), list: byId("matches"), matches: [] });
    this.field.addEventListener("input", () => this.run());
    this.field.addEventListener("keydown", (event) => this.#key(event));
    this.field.addEventListener("click", () => this.#showList(true));
    this.field.addEventListener("blur", () => this.#showList(false));
    // The field keeps the focus, or the list would be gone before the click.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  run(query = this.field.value) {
    this.field.value = query;
    Object.assign(this, { matches: find(query.trim()), current: 0, isVisited: false });
    this.#showList(document.activeElement === this.field);
    this.onChange(this.matches.map(({ item }) => item));
  }

  #key(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: this.isVisited ? (event.shiftKey ? -1 : 1) : 0 }[event.key];
    if (step === undefined || !this.matches.length) return;
    event.preventDefault();
    this.current = (this.current + step + this.matches.length) % this.matches.length;
    this.isVisited = false;
    if (event.key === "Enter") this.#choose(this.current);
    else this.#showList(true);
  }

  #choose(position) {
    Object.assign(this, { current: position, isVisited: true });
    this.#showList(false);
    this.onChoose(this.matches[position].item);
  }

  #showList(isOpen) {
    const { matches, current } = this;
    const count = this.isVisited ? `${exact(current + 1)} of ${exact(matches.length)}` : `${exact(matches.length)} found`;
    byId("count").textContent = this.field.value.trim() && count;
    this.list.hidden = !isOpen || !matches.length;
    this.field.setAttribute("aria-expanded", !this.list.hidden);
    const first = Math.max(0, current + 1 - SHOWN_MATCHES);
    const row = ({ item, kind, text }, at) => {
      const where = item.drawing !== drawings[0] && `in ${item.drawing.costs ? "" : "the file's "}${item.drawing.title}`;
      const about = [kind === "tensor" && "tensor", opLabel(item), where].filter(Boolean).join(", ");
      return html("li", { role: "option", "aria-selected": first + at === current, click: () => this.#choose(first + at) },
        html("span", {}, kind === "op" ? label(item) : shortName(text)), html("span", { class: "note" }, about));
    };
    fill(this.list, matches.slice(first, first + SHOWN_MATCHES).map(row));
    this.list.children[current - first]?.scrollIntoView({ block: "nearest" });
  }
}
