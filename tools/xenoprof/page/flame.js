"use strict";
// Names are a guest's to choose, so they only ever reach the page as textContent.

const COMPONENT_COLOURS = [
  "#8ec1f0", "#c9dc8a", "#7fd6c8", "#b9a8f0", "#f7d96b", "#f5917e",
  "#e3b5e8", "#8fd694", "#fbb970", "#f7b6c8", "#d2b48f", "#e8a0a0",
  "#a8c7a0", "#f0e6a0", "#a9b8e8", "#9fd8ee", "#d8c8b8", "#cfcfcf",
];
const OUTER_COLOUR = "#b4c2d1";
const NARROWEST_PIXELS = 1;
const LABEL_PIXELS = 28;
const TABLE_ROWS = 15;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { root } = data;
const [graph, search, tooltip] = ["graph", "search", "tooltip"].map(byId);
const nodeOf = new WeakMap();
let zoomed = root;
let selected = root;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function link(node, parent) {
  node.parent = parent;
  node.path = parent ? [...parent.path, node] : [];
  node.colour = node.kind === "component"
    ? COMPONENT_COLOURS[data.components.indexOf(node.name)]
    : parent?.colour ?? OUTER_COLOUR;
  node.children.forEach((child) => link(child, node));
}

const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const share = (samples) => `${number((100 * samples) / (data.recorded || 1), 1)}%`;
const perPacket = (samples) => number((samples * 1e9) / data.rate / data.packets, 1);
const trail = (path) => path.map((node) => node.name).join(" › ") || root.name;

function cost(samples) {
  const time = data.packets ? `, ${perPacket(samples)} ns a packet` : "";
  return `${number(samples)} samples, ${share(samples)}${time}`;
}

// Returns the samples that match at or under a node, each counted once.
function mark(node, query) {
  node.matches = query !== "" && node !== root && node.name.toLowerCase().includes(query);
  const below = node.children.reduce((sum, child) => sum + mark(child, query), 0);
  node.found = node.matches ? node.samples : below;
  return node.found;
}

const wanted = (node) => !search.value || node.found > 0 || node.path.some((each) => each.matches);
const leaves = (node) => (node.kind === "symbol" ? [node] : node.children.flatMap(leaves));

function frame(node, left, width, pixels) {
  const box = element("div", width * pixels >= LABEL_PIXELS ? node.name : "");
  box.className = "frame";
  box.classList.toggle("above", node.path.length < zoomed.path.length);
  box.classList.toggle("matched", node.matches);
  box.classList.toggle("missed", !wanted(node));
  box.classList.toggle("selected", node === selected);
  box.style.setProperty("--depth", node.path.length);
  Object.assign(box.style, {
    left: `${100 * left}%`, width: `${100 * width}%`, background: node.colour,
  });
  nodeOf.set(box, node);
  return box;
}

function drawGraph() {
  const pixels = graph.clientWidth;
  const boxes = document.createDocumentFragment();
  for (let node = zoomed.parent; node; node = node.parent) boxes.append(frame(node, 0, 1, pixels));
  const place = (node, left) => {
    const width = node.samples / zoomed.samples;
    if (width * pixels >= NARROWEST_PIXELS || node === selected) {
      boxes.append(frame(node, left, width, pixels));
    }
    for (const child of node.children) {
      place(child, left);
      left += child.samples / zoomed.samples;
    }
  };
  if (root.samples) place(zoomed, 0);
  else boxes.append("No samples.");
  graph.replaceChildren(boxes);
  byId("selected").textContent = `${trail(selected.path)}: ${cost(selected.samples)}`;
}

// The table shows what is too narrow for the graph to label.
function drawTable() {
  const symbols = leaves(zoomed).filter(wanted).sort((a, b) => b.samples - a.samples);
  const rows = symbols.slice(0, TABLE_ROWS).map(({ name, samples, parent }) => {
    const time = data.packets ? perPacket(samples) : "-";
    const cells = [share(samples), number(samples), time, name, trail(parent.path)];
    const row = element("tr", "");
    row.append(...cells.map((text) => element("td", text)));
    return row;
  });
  byId("hottest").replaceChildren(...rows);
  byId("caption").textContent =
    `The top ${rows.length} of ${number(symbols.length)} symbols in ${trail(zoomed.path)}`;
}

function draw() {
  mark(root, search.value.toLowerCase());
  const found = zoomed.path.some((node) => node.matches) ? zoomed.samples : zoomed.found;
  byId("matched").textContent = search.value && (found ? `Matched ${cost(found)}` : "No match");
  drawGraph();
  drawTable();
}

function zoom(node) {
  zoomed = selected = node;
  tooltip.hidden = true;
  draw();
}

function select(node) {
  if (!node) return;
  selected = node;
  if (node === zoomed || node.path.includes(zoomed) || zoomed === root) drawGraph();
  else zoom(node);
}

function reset() {
  search.value = "";
  zoom(root);
  graph.focus();
}

const sibling = (step) =>
  selected.parent?.children[selected.parent.children.indexOf(selected) + step];
const KEYS = new Map([
  ["ArrowUp", () => select(selected.parent)],
  ["ArrowDown", () => select(selected.children[0])],
  ["ArrowLeft", () => select(sibling(-1))],
  ["ArrowRight", () => select(sibling(1))],
  ["Enter", () => zoom(selected)],
  ["Backspace", () => zoom(zoomed.parent ?? root)],
]);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.altKey || event.metaKey) return;
  if (event.key === "Escape") reset();
  else if (event.key === "/" && event.target !== search) search.focus();
  else if (event.key === "Enter" && event.target === search) graph.focus();
  else if (event.target === graph && KEYS.has(event.key)) KEYS.get(event.key)();
  else return;
  event.preventDefault();
});

graph.addEventListener("click", ({ target }) => nodeOf.has(target) && zoom(nodeOf.get(target)));
graph.addEventListener("mouseleave", () => (tooltip.hidden = true));
graph.addEventListener("mousemove", ({ target, clientX, clientY }) => {
  const node = nodeOf.get(target);
  tooltip.hidden = !node;
  if (!node) return;
  tooltip.textContent = `${trail(node.path)}\n${cost(node.samples)}`;
  const rightmost = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
  tooltip.style.left = `${Math.min(clientX + 12, rightmost)}px`;
  tooltip.style.top = `${clientY + 18}px`;
});
search.addEventListener("input", draw);
byId("reset").addEventListener("click", reset);
window.addEventListener("resize", drawGraph);

document.title = document.querySelector("h1").textContent = `xenoprof: ${data.host}`;
byId("summary").textContent = data.summary.join("\n");
data.components.forEach((name, index) => {
  byId("legend").appendChild(element("span", name)).style.background = COMPONENT_COLOURS[index];
});
link(root, null);
reset();
