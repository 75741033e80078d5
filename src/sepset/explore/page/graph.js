// The drawing: nodes with a bar for each state, and the view of them. Labels are set only as text.
// Colours are attributes, not styles, so that an exported picture stands alone.

const SVG = "http://www.w3.org/2000/svg";
const ROW = 16, HEAD = 24, BAR = 62, LETTER = 6.4;
const INK = "#222222", BLUE = "#3b6ea5", ACCENT = "#d1491f", SHADE = "#c9ced6", LINE = "#6b7480";

function add(parent, tag, attributes = {}, text) {
  const element = document.createElementNS(SVG, tag);
  set(element, attributes);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function set(element, attributes) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
}

function fitted(text, width) {
  const most = Math.floor(width / LETTER);
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

export function percent(chance) {
  if (chance > 0 && chance < 0.0005) return "<0.1%";
  return chance < 1 && chance >= 0.9995 ? ">99.9%" : `${(100 * chance).toFixed(1)}%`;
}

export class Graph {
  constructor(svg, network, onState, onName) {
    this.svg = svg;
    set(svg, { "font-family": "Helvetica, Arial, sans-serif", "font-size": 11, fill: INK });
    const marker = add(add(svg, "defs"), "marker", {
      id: "arrow", viewBox: "0 0 10 10", refX: 10, refY: 5, orient: "auto",
      markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10,
    });
    add(marker, "path", { d: "M0,1L10,5L0,9z", fill: LINE });
    this.scene = add(svg, "g");
    this.edges = network.edges.map(({ ends, path }) => {
      const line = add(this.scene, "path", { d: path, fill: "none" });
      if (network.directed) set(line, { "marker-end": "url(#arrow)" });
      return { ends, line };
    });
    this.nodes = network.nodes.map((node, number) => this.drawNode(node, number, onState, onName));
    this.showPath([]);
    this.fit();
    this.listen();
  }

  drawNode(node, number, onState, onName) {
    const group = add(this.scene, "g", { transform: `translate(${node.x},${node.y})` });
    const box = add(group, "rect", { width: node.width, height: node.height, rx: 6, fill: "white" });
    const button = (y, height, label, action, tabindex) => {
      const row = add(group, "g", { role: "button", tabindex, "aria-label": label });
      add(row, "rect", { x: 2, y, width: node.width - 4, height, rx: 3, fill: "white", "fill-opacity": 0 });
      row.addEventListener("click", action);
      row.addEventListener("keydown", (event) => {
        const other = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
        if (event.key === "Enter" || event.key === " ") action();
        else if (other?.hasAttribute("role") && !event.shiftKey) other.focus();
        else return;
        event.preventDefault();
      });
      row.addEventListener("focus", () => row.matches(":focus-visible") && this.reveal(number));
      return row;
    };
    const head = button(2, HEAD - 3, `${node.name}: show its table`, () => onName(number), 0);
    add(head, "text", { x: node.width / 2, y: 16, "text-anchor": "middle", "font-weight": "bold", "font-size": 12 },
      fitted(node.name, (node.width - 10) / 1.25));
    add(head, "title", {}, node.title || node.name);
    const left = node.width - BAR - 46;
    const rows = node.states.map((state, position) => {
      const y = HEAD + ROW * position, label = `${node.name} = ${state}`;
      const row = button(y, ROW, label, () => onState(number, position), 0);
      set(row, { "data-state": `${number}.${position}` });
      const name = add(row, "text", { x: left - 5, y: y + 12, "text-anchor": "end" }, fitted(state, left - 6));
      add(row, "rect", { x: left, y: y + 3, width: BAR, height: 10, fill: "#e9ecf0" });
      const bar = add(row, "rect", { x: left, y: y + 3, width: 0, height: 10, fill: BLUE });
      const value = add(row, "text", { x: node.width - 5, y: y + 12, "text-anchor": "end" }, "");
      add(row, "title", {}, label);
      return { row, name, bar, value, label };
    });
    return { ...node, box, head, rows };
  }

  // Without `probs`, as for impossible evidence, the bars are emptied.
  showBars(probs, evidence) {
    let code = 0;
    this.nodes.forEach((node, number) => {
      node.box.setAttribute("fill", evidence.has(number) ? SHADE : "white");
      node.rows.forEach((row, position) => {
        const isSet = evidence.get(number) === position, chance = probs ? probs[code++] : +isSet;
        const text = probs ? percent(chance) : "–";
        if (row.shown === text + isSet) return;
        row.shown = text + isSet;
        set(row.bar, { width: (BAR * chance).toFixed(1), fill: isSet ? INK : BLUE });
        set(row.row, { "aria-pressed": isSet, "aria-label": `${row.label}, ${text}` });
        row.value.textContent = text;
      });
    });
  }

  showStates(states) {
    this.nodes.forEach((node, number) => node.rows.forEach(({ name }, position) => {
      const isBest = states?.[number] === position;
      set(name, { fill: isBest ? ACCENT : INK, "font-weight": isBest ? "bold" : "normal" });
    }));
  }

  showPath(path) {
    const outline = (element, isOn) => set(element, { stroke: isOn ? ACCENT : LINE, "stroke-width": isOn ? 3 : 1.1 });
    this.nodes.forEach((node, number) => outline(node.box, path.includes(number)));
    for (const { ends, line } of this.edges) {
      const [a, b] = ends.map((end) => path.indexOf(end));
      outline(line, a >= 0 && b >= 0 && Math.abs(a - b) === 1);
    }
  }

  move(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
  }

  zoom(factor, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    const ratio = Math.min(4, Math.max(0.01, this.scale * factor)) / this.scale;
    this.move(x + (this.x - x) * ratio, y + (this.y - y) * ratio, this.scale * ratio);
  }

  centre({ x, y, width, height }, scale) {
    this.move(this.svg.clientWidth / 2 - (x + width / 2) * scale, this.svg.clientHeight / 2 - (y + height / 2) * scale, scale);
  }

  fit() {
    const box = this.scene.getBBox();
    this.centre(box, Math.min(1.4, (this.svg.clientWidth - 30) / box.width, (this.svg.clientHeight - 30) / box.height));
  }

  reveal(number) {
    const own = this.nodes[number].box.getBoundingClientRect(), view = this.svg.getBoundingClientRect();
    const isInside = own.left >= view.left && own.right <= view.right && own.top >= view.top && own.bottom <= view.bottom;
    if (!isInside || this.scale < 0.6) this.centre(this.nodes[number], Math.max(this.scale, 1));
  }

  find(number) {
    this.centre(this.nodes[number], Math.max(this.scale, 1));
    this.nodes[number].head.focus({ preventScroll: true });
  }

  listen() {
    const svg = this.svg;
    let last = null;
    svg.addEventListener("pointerdown", (event) => { last = event; });
    window.addEventListener("pointerup", () => { last = null; });
    svg.addEventListener("pointermove", (event) => {
      if (!last) return;
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!svg.hasPointerCapture(event.pointerId) && Math.hypot(dx, dy) < 4) return;
      svg.setPointerCapture(event.pointerId); // so that a drag does not end in a click on a state
      this.move(this.x + dx, this.y + dy);
      last = event;
    });
    svg.addEventListener("wheel", (event) => {
      event.preventDefault();
      const view = svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.clientX - view.left, event.clientY - view.top);
    }, { passive: false });
  }

  exported() {
    const copy = this.svg.cloneNode(true), { x, y, width, height } = this.scene.getBBox();
    copy.lastChild.removeAttribute("transform");
    set(copy, { viewBox: `${x - 8} ${y - 8} ${width + 16} ${height + 16}`, width: width + 16, height: height + 16 });
    return new XMLSerializer().serializeToString(copy);
  }
}
