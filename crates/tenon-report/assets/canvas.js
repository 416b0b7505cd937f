// Draws one graph, and lets the user move and zoom over it.

// Characters of small text that fit across a box. The op's name is a fifth wider.
const LINE = 38;

class Canvas {
  constructor(element, [width, height], onPick) {
    Object.assign(this, { element, width, height, onPick, x: 0, y: 0, scale: 1 });
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("pointerdown", () => (this.dragged = 0));
    element.addEventListener("pointermove", (event) => {
      if (!event.buttons) return;
      this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.#view(this.x + event.movementX, this.y + event.movementY, this.scale);
    });
  }

  show(drawing) {
    this.drawing = drawing;
    const mostMacs = Math.max(1, ...drawing.items.map((item) => item.macs));
    this.boxes = drawing.items.map((item, position) => this.#box(item, position, item.macs / mostMacs));
    this.lines = drawing.edges.map((edge) => this.#line(edge));
    this.sheet = svg("g", {}, svg("g", {}, ...this.lines), svg("g", {}, ...this.boxes));
    this.element.replaceChildren(this.sheet);
    const top = drawing.items.reduce((a, b) => (b.centre[1] < a.centre[1] ? b : a), drawing.items[0]);
    if (top) this.#view(this.element.clientWidth / 2 - top.centre[0], 90 - top.centre[1], 1);
  }

  mark(name, test) {
    this.boxes.forEach((box, position) => box.classList.toggle(name, test(this.drawing.items[position], position)));
  }

  select(selected) {
    this.mark("selected", (_, position) => position === selected);
    this.lines.forEach((line, at) => line.classList.toggle("selected", this.drawing.edges[at].ends.includes(selected)));
  }

  centreOn(position) {
    this.#lookAt(...this.drawing.items[position].centre, Math.max(this.scale, 0.8));
  }

  fit() {
    const { x, y, width, height } = this.sheet.getBBox();
    const scale = 0.9 * Math.min(this.element.clientWidth / width, this.element.clientHeight / height, 1.5);
    this.#lookAt(x + width / 2, y + height / 2, scale);
  }

  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const scale = Math.min(4, Math.max(0.002, this.scale * factor));
    const ratio = scale / this.scale;
    this.#view(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  #lookAt(x, y, scale) {
    this.#view(this.element.clientWidth / 2 - x * scale, this.element.clientHeight / 2 - y * scale, scale);
  }

  #view(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.sheet.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  #wheel(event) {
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    else this.#view(this.x - event.deltaX, this.y - event.deltaY, this.scale);
  }

  #box(item, position, share) {
    const { width, height } = this;
    const type = (item.results[0] ?? item.operands[0]?.type ?? "").replace(/<.*?>/, "");
    const op = tail(item.op, 22);
    const attributes = {
      class: item.op === "input" || item.op === "output" ? "item end" : "item",
      transform: `translate(${item.centre[0] - width / 2} ${item.centre[1] - height / 2})`,
      click: () => this.dragged > 4 || this.onPick(position),
    };
    return svg("g", attributes,
      svg("rect", { class: "box", width, height, rx: 6 }),
      svg("rect", { class: "share", x: 6, y: height - 4, width: share * (width - 12), height: 3 }),
      svg("text", { class: "op", x: 9, y: 18 }, op),
      svg("text", { x: width - 9, y: 18, "text-anchor": "end" }, tail(type, LINE - 1 - Math.ceil(op.length * 1.2))),
      svg("text", { x: 9, y: 34 }, tail(item.names[0] ?? "", LINE)));
  }

  #line({ ends, route }) {
    const [from, to] = ends.map((end) => this.drawing.items[end].centre);
    const aside = [Math.max(from[0], to[0]) + 2 * this.width, (from[1] + to[1]) / 2];
    const points = route.length ? route : [from, aside, to];
    // Curves from midpoint to midpoint round off each corner.
    const middle = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
    const curves = points.slice(1, -1).map((corner, at) => `Q${corner} ${middle(corner, points[at + 2])}`);
    const d = `M${points[0]}L${middle(points[0], points[1])}${curves.join("")}L${points.at(-1)}`;
    return svg("path", { class: route.length ? "edge" : "edge far", d });
  }
}
