// Draws one graph, and lets the user move and zoom over it. Only what is in view has elements.

// Characters of small text that fit across a box. The op's name is a fifth wider.
const LINE = 35;
// Below this scale no text can be read, and boxes are drawn as one shape.
const READABLE = 0.3;
const CORNER = 16;
const DRAG_PIXELS = 4;

class Canvas {
  #pointers = new Map();
  #marks = new Map();
  #dragged = 0;

  constructor(element, [width, height], { onPick, onMove }) {
    Object.assign(this, { element, width, height, onMove, sheet: svg("g", {}), view: { x: 0, y: 0, scale: 1 } });
    element.append(this.sheet);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("pointerdown", (event) => this.#press(event));
    element.addEventListener("pointermove", (event) => this.#drag(event));
    element.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    element.addEventListener("click", (event) => this.#dragged > DRAG_PIXELS || onPick(this.#itemUnder(event)));
    new ResizeObserver(() => this.drawing && this.#paint()).observe(element);
  }

  show(drawing) {
    if (drawing === this.drawing) return;
    Object.assign(this, { drawing, boxes: new Map(), outline: null });
    this.mostMacs = drawing.items.reduce((most, item) => Math.max(most, item.macs ?? 0), 1);
    this.edges = drawing.edges.map(({ ends, route }) => {
      const heights = route.map(([, y]) => y);
      return { ends, path: rounded(route), top: Math.min(...heights), bottom: Math.max(...heights) };
    });
    const [x, y] = greatest(drawing.items, (item) => -item.centre[1])?.centre ?? [0, 0];
    this.look({ x, y: y + this.element.clientHeight / 2 - this.height, scale: 1 });
  }

  // Gives these items a class, and takes it from the others.
  mark(name, items) {
    this.#marks.set(name, new Set(items));
    if (this.drawing) this.#paint();
  }

  // `x` and `y` are the point of the drawing in the middle of the canvas.
  look(view) {
    this.view = view;
    this.#paint();
    this.onMove();
  }

  centreOn({ centre: [x, y] }) {
    this.look({ x, y, scale: Math.max(this.view.scale, 0.8) });
  }

  reveal(item) {
    const [x, y] = item.centre;
    const { left, right, top, bottom } = this.#visible(-1);
    if (x < left || x > right || y < top || y > bottom || this.view.scale < READABLE) this.centreOn(item);
  }

  fit() {
    const points = [this.drawing.items.map((item) => item.centre), ...this.drawing.edges.map((edge) => edge.route)].flat();
    if (!points.length) return;
    const extreme = (axis, sign) => greatest(points, (point) => sign * point[axis])[axis];
    const [left, right, top, bottom] = [extreme(0, -1), extreme(0, 1), extreme(1, -1), extreme(1, 1)];
    const across = this.element.clientWidth / (right - left + 1.2 * this.width);
    const down = this.element.clientHeight / (bottom - top + 2 * this.height);
    this.look({ x: (left + right) / 2, y: (top + bottom) / 2, scale: Math.min(0.95 * Math.min(across, down), 1.3) });
  }

  zoom(factor, fixedPoint = this.view) {
    const scale = Math.min(4, Math.max(1e-5, this.view.scale * factor));
    const moved = (axis) => fixedPoint[axis] + ((this.view[axis] - fixedPoint[axis]) * this.view.scale) / scale;
    this.look({ x: moved("x"), y: moved("y"), scale });
  }

  #pan(right, down) {
    const { x, y, scale } = this.view;
    this.look({ x: x + right / scale, y: y + down / scale, scale });
  }

  #wheel(event) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-event.deltaY / 300), this.#pointUnder(event));
    else this.#pan(event.deltaX, event.deltaY);
  }

  #press(event) {
    if (!this.#pointers.size) this.#dragged = 0;
    this.#pointers.set(event.pointerId, event);
    this.element.setPointerCapture(event.pointerId);
  }

  // One pointer moves the drawing, and two also zoom it.
  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.#pointers.set(event.pointerId, event);
    this.#dragged += distance(event, last);
    if (other) this.zoom((distance(event, other) + 1) / (distance(last, other) + 1), this.#pointUnder(other));
    else this.#pan(last.clientX - event.clientX, last.clientY - event.clientY);
  }

  #pointUnder({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const { x, y, scale } = this.view;
    return { x: x + (clientX - left - width / 2) / scale, y: y + (clientY - top - height / 2) / scale };
  }

  #itemUnder(event) {
    const { x, y } = this.#pointUnder(event);
    const isUnder = ({ centre }) => Math.abs(centre[0] - x) <= this.width / 2 && Math.abs(centre[1] - y) <= this.height / 2;
    return this.drawing.items.find(isUnder);
  }

  // The part of the drawing that is in view, with a margin that is counted in half boxes.
  #visible(margin) {
    const { x, y, scale } = this.view;
    const across = (this.element.clientWidth / scale + margin * this.width) / 2;
    const down = (this.element.clientHeight / scale + margin * this.height) / 2;
    return { left: x - across, right: x + across, top: y - down, bottom: y + down };
  }

  #paint() {
    const { scale } = this.view;
    const corner = this.#visible(0);
    this.sheet.setAttribute("transform", `scale(${scale}) translate(${-corner.left} ${-corner.top})`);

    const { left, right, top, bottom } = this.#visible(1);
    const marksOf = (item) => [...this.#marks].filter(([, items]) => items.has(item)).map(([name]) => name);
    const isInView = ({ centre: [x, y] }) => left <= x && x <= right && top <= y && y <= bottom;
    const items = this.drawing.items.filter((item) => isInView(item) && (scale >= READABLE || marksOf(item).length));
    const boxes = items.map((item) => {
      if (!this.boxes.has(item)) this.boxes.set(item, this.#box(item));
      const box = this.boxes.get(item);
      box.setAttribute("class", ["item", item.is_port ? "port" : "", ...marksOf(item)].join(" "));
      return box;
    });
    const edges = this.edges.filter((edge) => edge.top <= bottom && edge.bottom >= top);
    const isSelected = ({ ends }) => ends.some((end) => this.#marks.get("selected")?.has(this.drawing.items[end]));
    const lines = (name, edges) => svg("path", { class: name, d: edges.map((edge) => edge.path).join("") });
    const backdrop = scale >= READABLE ? lines("edge", edges) : (this.outline ??= [lines("edge", this.edges), this.#blocks()]);
    fill(this.sheet, backdrop, lines("edge selected", edges.filter(isSelected)), boxes);
  }

  #blocks() {
    const { width, height } = this;
    const block = ({ centre: [x, y] }) => `M${x - width / 2} ${y - height / 2}h${width}v${height}h${-width}z`;
    return svg("path", { class: "blocks", d: this.drawing.items.map(block).join("") });
  }

  #box(item) {
    const { width, height } = this;
    const op = item.op.length > 24 ? `${item.op.slice(0, 23)}\u2026` : opLabel(item);
    const type = (item.results[0] ?? item.operands[0])?.type ?? "";
    const room = LINE - 1 - Math.ceil(op.length * 1.2);
    // The shape matters more than the type of its elements.
    const shown = [type, type.replace(/^\w*/, "")].find((text) => text.length <= room) ?? "";
    const transform = `translate(${item.centre[0] - width / 2} ${item.centre[1] - height / 2})`;
    return svg("g", { transform },
      svg("title", {}, `${label(item)}\n${opLabel(item)} ${type}`),
      item.nested.length && svg("rect", { class: "box", x: 4, y: 4, width, height, rx: 6 }),
      svg("rect", { class: "box", width, height, rx: 6 }),
      item.macs && svg("rect", { class: "share", x: 6, y: height - 4, width: (item.macs / this.mostMacs) * (width - 12), height: 3 }),
      svg("text", { class: "op", x: 9, y: 18 }, op),
      svg("text", { x: width - 9, y: 18, "text-anchor": "end" }, shown),
      svg("text", { class: "name", x: 9, y: 34 }, tail(shortName(item.name), LINE)));
  }
}

// A path through these points, with its corners rounded.
function rounded(points) {
  const towards = ([x, y], [toX, toY]) => {
    const part = Math.min(0.5, CORNER / (Math.hypot(toX - x, toY - y) || 1));
    return [Math.round(x + part * (toX - x)), Math.round(y + part * (toY - y))];
  };
  const corner = (point, at) => `L${towards(point, points[at])}Q${point} ${towards(point, points[at + 2])}`;
  return `M${points[0]}${points.slice(1, -1).map(corner).join("")}L${points.at(-1)}`;
}
