// Draws the maps. Names reach the page only through textContent, never as markup.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("map-data").textContent);
const everyone = data.ids.map((_, i) => i);
const nClusters = Math.max(...data.clusters) + 1;
const MANY = 30, MARGIN = 14, REACH = 14, UNKNOWN = "#d9dde2";
// Viridis, which runs from dark to light for every kind of colour vision.
const RAMP = ["#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725"];
// The corners of each shape after the circle, in the order of data.shapes.
const CORNERS = [
  [[0, -1.3], [1.2, 0.9], [-1.2, 0.9]],
  [[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]],
  [[0, 1.3], [1.2, -0.9], [-1.2, -0.9]],
  [[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0]],
];
const clusterNames = Array.from({ length: nClusters }, (_, c) => String(c));
const colorings = [{ name: "cluster", values: data.clusters, categories: clusterNames }, ...data.colorings];
let coloring = colorings[0];
let picked = null; // the set of samples that stand out, if any
let hovered = -1;

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function range() {
  const known = coloring.values.filter((value) => value !== null).sort((a, b) => a - b);
  const cut = Math.floor(0.02 * known.length);
  return [known[cut], known[known.length - 1 - cut]];
}

function look(value, [low, high]) {
  if (value === null) return [UNKNOWN, 0];
  const n = data.colors.length;
  if (coloring.categories) return [data.colors[value % n], Math.floor(value / n) % data.shapes.length];
  const step = Math.floor((RAMP.length * (value - low)) / (high - low || 1));
  return [RAMP[Math.max(0, Math.min(RAMP.length - 1, step))], 0];
}

function place(panel, x, y) {
  const side = panel.canvas.clientWidth - 2 * MARGIN;
  return [MARGIN + side * x, MARGIN + side * (1 - y)];
}

function position(panel, i) {
  const [xs, ys] = panel.xy;
  return xs[i] < 0 ? null : [panel.left + panel.scale * xs[i], panel.bottom - panel.scale * ys[i]];
}

function draw(panel) {
  const { canvas } = panel, side = canvas.clientWidth, limits = range();
  canvas.width = canvas.height = side * Math.max(2, devicePixelRatio);
  [panel.left, panel.bottom] = place(panel, 0, 0);
  panel.scale = (side - 2 * MARGIN) / 1000;
  const pen = canvas.getContext("2d");
  pen.scale(canvas.width / side, canvas.width / side);
  const usual = Math.max(1.3, Math.min(4.5, side / (6.5 * Math.sqrt(everyone.length))));
  const dot = (i, radius) => {
    const at = position(panel, i);
    if (!at) return;
    const [color, shape] = look(coloring.values[i], limits);
    pen.fillStyle = color;
    pen.beginPath();
    if (shape === 0) pen.arc(...at, radius, 0, 2 * Math.PI);
    else for (const [x, y] of CORNERS[shape - 1]) pen.lineTo(at[0] + radius * x, at[1] + radius * y);
    pen.fill();
  };
  pen.globalAlpha = picked ? 0.12 : 0.85;
  for (const i of everyone) dot(i, usual);
  pen.globalAlpha = 1;
  for (const i of picked ?? []) dot(i, picked.size < 30 ? Math.max(4, usual) : usual);
  if (nClusters > 1 && (nClusters <= MANY || panel === data.panels[0])) number(panel, pen);
  panel.picture = pen.getImageData(0, 0, canvas.width, canvas.height);
}

// Writes each cluster's number on it, or beside it, wherever no other number stands.
function number(panel, pen) {
  const size = nClusters <= MANY ? 14 : 12, taken = [];
  const moves = [[0, -1.8], [0, 1.8], [2, 0], [-2, 0], [0, 0]];
  Object.assign(pen, { font: `600 ${size}px sans-serif`, textAlign: "center", textBaseline: "middle" });
  Object.assign(pen, { fillStyle: "#1c2530", strokeStyle: "#fff", lineWidth: 3, lineJoin: "round" });
  for (const [cluster, center] of Object.entries(panel.centers)) {
    const [x, y] = place(panel, ...center);
    const spot = (nClusters <= MANY ? [[0, 0], ...moves] : moves)
      .map(([dx, dy]) => [x + 0.9 * size * dx, y + 0.9 * size * dy])
      .find(([a, b]) => taken.every(([c, d]) => Math.abs(a - c) > 1.3 * size || Math.abs(b - d) > 0.85 * size));
    if (!spot) continue;
    taken.push(spot);
    pen.strokeText(cluster, ...spot);
    pen.fillText(cluster, ...spot);
  }
}

function legend() {
  const box = byId("legend");
  box.replaceChildren();
  const entry = (color, shape, text) => {
    const item = add(box, "span");
    add(item, "i", `${data.shapes[shape]} `).style.color = color;
    item.append(text);
  };
  if (!coloring.categories) {
    const [low, high] = range();
    add(box, "span", low);
    Object.assign(add(box, "span"), { className: "ramp" }).style.background = `linear-gradient(90deg, ${RAMP})`;
    add(box, "span", high);
  } else if (coloring.categories.length <= MANY) {
    coloring.categories.forEach((name, value) => entry(...look(value, []), name));
  } else {
    add(box, "span", "Colours and shapes repeat: go by the numbers, or point at a sample.");
  }
  if (coloring.values.includes(null)) entry(UNKNOWN, 0, "unknown");
}

function redraw() {
  legend();
  data.panels.forEach(draw);
}

function nearest(panel, event) {
  const box = panel.canvas.getBoundingClientRect();
  let best = -1, least = REACH;
  for (const i of everyone) {
    const at = position(panel, i);
    const distance = at ? Math.hypot(box.left + at[0] - event.clientX, box.top + at[1] - event.clientY) : REACH;
    if (distance < least) [best, least] = [i, distance];
  }
  return best;
}

function describe(i) {
  const facts = colorings.filter((each, at) => at < 4 || each === coloring).map(({ name, values, categories }) => {
    const value = values[i];
    return `${name}: ${value === null ? "unknown" : categories ? categories[value] : value}`;
  });
  return [data.ids[i], ...facts];
}

function hover(i, event) {
  const tip = byId("tip");
  tip.hidden = i < 0;
  if (i >= 0) {
    tip.textContent = describe(i).join("\n");
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
  }
  if (i === hovered) return;
  hovered = i;
  for (const panel of data.panels) {
    const pen = panel.canvas.getContext("2d"), at = i >= 0 && position(panel, i);
    pen.putImageData(panel.picture, 0, 0);
    if (!at) continue;
    Object.assign(pen, { strokeStyle: "#1c2530", lineWidth: 2 });
    pen.beginPath();
    pen.arc(...at, 7, 0, 2 * Math.PI);
    pen.stroke();
  }
}

function pick(test) {
  picked = test && new Set(everyone.filter(test));
  redraw();
}

// A few small maps stand in a row. Otherwise the fused one is large, with the views below it.
const nViews = data.panels.length - 1;
const inRow = nViews > 0 && nViews <= 2 && nClusters <= 12;
byId("panels").style.setProperty("--columns", inRow ? nViews + 1 : nViews === 2 || nViews === 4 ? 2 : 3);
byId("panels").style.setProperty("--large", nClusters > MANY ? "820px" : "560px");
for (const panel of data.panels) {
  const figure = add(byId("panels"), "figure");
  if (!inRow && panel === data.panels[0]) figure.className = "large";
  add(figure, "figcaption", panel.title);
  panel.canvas = add(figure, "canvas");
  panel.canvas.setAttribute("role", "img");
  panel.canvas.setAttribute("aria-label", `Map of the samples: ${panel.title}`);
  panel.canvas.onmousemove = (event) => hover(nearest(panel, event), event);
  panel.canvas.onmouseleave = () => hover(-1);
  panel.canvas.onclick = (event) => {
    const i = nearest(panel, event);
    pick(i < 0 || picked?.has(i) ? null : (j) => data.clusters[j] === data.clusters[i]);
  };
}
for (const { name } of data.colorings) add(byId("coloring"), "option", name);
byId("coloring").onchange = (event) => {
  coloring = colorings[event.target.selectedIndex];
  redraw();
};
byId("search").oninput = (event) => {
  const text = event.target.value.trim().toLowerCase();
  pick(text ? (i) => data.ids[i].toLowerCase().includes(text) : null);
  const only = picked?.size === 1 && describe([...picked][0]).slice(0, 2).join(", ");
  byId("found").textContent = picked ? only || `${picked.size} of the samples shown` : "";
};
byId("controls").onsubmit = (event) => event.preventDefault();
addEventListener("resize", redraw);
redraw();
