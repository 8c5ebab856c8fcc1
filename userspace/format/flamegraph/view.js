
// The page. Names reach it only through textContent and the canvas, never as markup.

const ROW = 19;
const NARROWEST = 0.6; // pixels
const KINDS = {
  python: { title: "Python", hue: 44, saturation: 92, lightness: 68 },
  native: { title: "native", hue: 207, saturation: 72, lightness: 74 },
  kernel: { title: "kernel", hue: 8, saturation: 82, lightness: 74 },
  wait: { title: "waiting", hue: 145, saturation: 48, lightness: 68 },
  marker: { title: "marker", hue: 262, saturation: 55, lightness: 82 },
  process: { title: "process", hue: 215, saturation: 12, lightness: 82 },
};
const MATCH_COLOUR = "#f06be0";
const MODES = { cpu: "CPU time", wall: "wall-clock time", "off-cpu": "off-CPU time" };

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("profile").textContent);
const canvas = element("graph");
const scroller = element("scroller");
const view = { tree: null, zoom: null, rows: [] };

function formatTime(nanoseconds) {
  const seconds = nanoseconds / 1e9;
  if (seconds >= 100) return `${Math.round(seconds).toLocaleString("en")} s`;
  return seconds >= 0.9995 ? `${seconds.toPrecision(3)} s` : `${(seconds * 1e3).toPrecision(3)} ms`;
}

const formatShare = (time) => `${((100 * time) / (view.tree.root.time || 1)).toFixed(1)}%`;

// The shade follows the name, so that a function looks the same everywhere.
function colour(kind, name) {
  const { hue, saturation, lightness } = KINDS[kind];
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  return `hsl(${hue - 4 + (hash % 9)}, ${saturation}%, ${lightness - 5 + (hash % 11)}%)`;
}

// Fills view.rows with boxes, left to right: the zoomed node's callers, itself, and all under it that can be seen.
function layOut() {
  const width = scroller.clientWidth;
  const scale = width / view.zoom.time;
  view.rows = [];
  for (let node = view.zoom; node; node = node.parent) view.rows[node.depth] = [{ node, x: 0, width }];
  for (let row = view.rows[view.zoom.depth]; row.length; ) {
    const below = [];
    for (const box of row) {
      let x = box.x;
      for (const node of view.tree.children(box.node)) {
        if (node.time * scale < NARROWEST) break;
        below.push({ node, x, width: node.time * scale });
        x += node.time * scale;
      }
    }
    view.rows.push((row = below));
  }
  element("sheet").style.height = `${view.rows.length * ROW}px`;
  element("reset").disabled = view.zoom === view.tree.root;
  element("details").textContent = describe(view.zoom).join(" · ");
  draw();
}

function drawBox(context, { node, x, width }, y) {
  const frame = node.frame;
  frame.colour ??= colour(frame.kind, frame.name);
  context.globalAlpha = node.depth < view.zoom.depth ? 0.55 : 1;
  context.fillStyle = frame.matches ? MATCH_COLOUR : frame.colour;
  context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
  if (width < 28) return;

  let text = frame.label.slice(0, Math.floor(width / 3));
  const room = width - 8;
  for (let length = text.length, needed; length > 0 && (needed = context.measureText(text).width) > room; ) {
    length = Math.min(length - 1, Math.floor((length * room) / needed));
    text = `${frame.label.slice(0, length)}…`;
  }
  context.fillStyle = "#14181d";
  context.fillText(text, x + 4, y + ROW / 2);
}

// The canvas covers only the rows in sight: one as tall as the deepest stack would pass the browser's limits.
function draw() {
  const width = scroller.clientWidth;
  const height = Math.min(scroller.clientHeight, view.rows.length * ROW);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  const top = scroller.scrollTop;
  for (let depth = Math.floor(top / ROW); depth < view.rows.length && depth * ROW < top + height; depth++) {
    for (const box of view.rows[depth]) drawBox(context, box, depth * ROW - top);
  }
}

function describe(node) {
  if (!view.tree.root.time) return ["No samples"];
  let amount = `${formatTime(node.time)}, ${formatShare(node.time)}`;
  if (data.mode === "cpu") amount += `, ${Math.round(node.time / data.period).toLocaleString("en")} samples`;
  const own = view.tree.children(node).reduce((rest, child) => rest - child.time, node.time);
  if (own > 0 && !element("inverted").checked) amount += `; own ${formatTime(own)}`;
  return [node.frame.name, node.frame.place, amount].filter(Boolean);
}

function nodeAt(event) {
  const row = view.rows[Math.floor((event.offsetY + scroller.scrollTop) / ROW)] ?? [];
  return row.find((box) => event.offsetX >= box.x && event.offsetX < box.x + box.width)?.node;
}

function hover(event) {
  const node = nodeAt(event);
  const tip = element("tip");
  tip.hidden = !node;
  canvas.style.cursor = node ? "pointer" : "";
  if (!node) return;
  tip.textContent = describe(node).join("\n");
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  const below = event.clientY + 18;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 8}px`;
}

function zoomTo(node) {
  view.zoom = node ?? view.zoom;
  layOut();
}

// Text that is no regular expression, such as "run (", is looked for as it stands.
function search() {
  const text = element("search").value;
  let pattern = null;
  try {
    if (text) pattern = new RegExp(text, "i");
  } catch {
    pattern = new RegExp(text.replace(/[^\w\s]/g, "\\$&"), "i");
  }
  const time = view.tree.search(pattern);
  element("matched").textContent = pattern ? `${formatShare(time)} matched` : "";
}

function rebuild() {
  const choice = { process: element("process").value };
  for (const id of ["inverted", "lines", "python"]) choice[id] = element(id).checked;
  view.tree = new CallTree(data, choice);
  search();
  zoomTo(view.tree.root);
}

function fillInPage() {
  const times = new Map();
  for (let i = 0; i < data.samples.length; i += 3) {
    const process = data.owners[data.samples[i]].split(";")[0];
    times.set(process, (times.get(process) ?? 0) + data.samples[i + 2]);
  }
  const busiestFirst = [...times].sort((a, b) => b[1] - a[1]);
  element("process").add(new Option("All processes", ""));
  for (const [process, time] of busiestFirst) {
    element("process").add(new Option(`${process.replace("process ", "")} (${formatTime(time)})`, process));
  }

  const total = busiestFirst.reduce((sum, [, time]) => sum + time, 0);
  const start = new Date(data.start / 1e6).toLocaleString("sv");
  element("about").textContent = `${formatTime(total)} of ${MODES[data.mode]} in ${formatTime(data.duration)} · ${start}`;
  if (busiestFirst.length) document.title = `${busiestFirst[0][0]} · pyperfd`;

  for (const kind of ["python", "native", "kernel", "wait", "marker"]) {
    const entry = element("legend").appendChild(document.createElement("span"));
    entry.appendChild(document.createElement("i")).style.background = colour(kind, "d");
    entry.append(KINDS[kind].title);
  }
}

function onKey(event) {
  if (event.key === "Escape") zoomTo(view.tree.root);
  const wantsSearch = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
  if (wantsSearch && event.target !== element("search")) {
    event.preventDefault();
    element("search").select();
  }
}

fillInPage();
rebuild();
for (const id of ["process", "inverted", "lines", "python"]) element(id).addEventListener("change", rebuild);
element("search").addEventListener("input", () => {
  search();
  draw();
});
element("reset").addEventListener("click", () => zoomTo(view.tree.root));
canvas.addEventListener("click", (event) => zoomTo(nodeAt(event)));
canvas.addEventListener("mousemove", hover);
canvas.addEventListener("mouseleave", () => (element("tip").hidden = true));
scroller.addEventListener("scroll", draw);
new ResizeObserver(layOut).observe(scroller);
addEventListener("keydown", onKey);
