// Shows one laid-out sheet at a time. Text from the model reaches the page only through textContent.
"use strict";

const MOST_LISTED = 200;
const USUAL_SCALE = 1.4;
const SMALLEST_READABLE_SCALE = 1;
const SCROLLED_SCALE = 1.2;

const $ = (id) => document.getElementById(id);
const { boxes, wires, groups, legend, isDifference, isError, startsUnfolded, run } = JSON.parse($("data").textContent);
const canvas = $("canvas");

boxes.forEach((box, index) => {
  const text = [box.title, box.name, ...box.details.map(([, value]) => value)].join("\n").toLowerCase();
  Object.assign(box, { index, text, sources: [], readers: [] });
});
for (const [from, to, type, change] of wires) {
  boxes[to].sources.push({ box: boxes[from], note: type, change });
  boxes[from].readers.push({ box: boxes[to], note: type, change });
}

const view = { group: 0, isUnfolded: false, scale: 1, selected: null, reach: 1, found: [] };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Sheets

function trailOf(group) {
  const trail = [];
  for (; group >= 0; group = groups[group].parent) trail.unshift(group);
  return trail;
}

/** The id of what shows a box on this sheet, or null if it lies outside. */
function shownAs(box) {
  const trail = trailOf(box.group);
  if (!trail.includes(view.group)) return null;
  const fold = trail[trail.indexOf(view.group) + 1];
  return view.isUnfolded || fold === undefined ? `b${box.index}` : `g${fold}`;
}

function showSheet(group, isUnfolded) {
  const canUnfold = $(`unfolded${group}`) !== null;
  Object.assign(view, { group, isUnfolded: isUnfolded && canUnfold });
  canvas.replaceChildren($(`${view.isUnfolded ? "unfolded" : "folded"}${group}`).content.cloneNode(true));
  const step = (outer) => element("button", { onclick: () => goTo(outer) }, groups[outer].title);
  $("trail").replaceChildren(...trailOf(group).map(step));
  $("fold").hidden = !canUnfold;
  $("fold").textContent = view.isUnfolded ? "Fold blocks" : "Unfold blocks";
  const { width, height } = sheetSize();
  const fitsHeight = (canvas.offsetHeight - 4) / height;
  // A sheet that fits at no readable size has to be scrolled anyway, so it need not be small.
  const fitting = Math.min((canvas.clientWidth - 20) / width, fitsHeight < SMALLEST_READABLE_SCALE ? SCROLLED_SCALE : fitsHeight);
  zoomTo(fitting < SMALLEST_READABLE_SCALE ? SCROLLED_SCALE : Math.min(USUAL_SCALE, fitting));
  canvas.scrollTo(0, 0);
  // A sheet that is too wide starts on the middle of what its first screen holds.
  const middles = [...canvas.querySelectorAll(".node")].map((shape) => shape.getBoundingClientRect())
    .filter((place) => place.top < innerHeight).map((place) => place.left + place.width / 2).sort((a, b) => a - b);
  if (middles.length > 0) canvas.scrollLeft = middles[middles.length >> 1] - canvas.clientWidth / 2;
  select(null);
}

function goTo(group, isUnfolded = startsUnfolded) {
  const earlier = trailOf(view.group);
  history.pushState({ group, isUnfolded }, "");
  showSheet(group, isUnfolded);
  if (earlier.includes(group)) centre($(`g${earlier[earlier.indexOf(group) + 1]}`));
}

function centre(shape) {
  shape?.scrollIntoView({ block: "center", inline: "center" });
}

function reveal(box) {
  if (shownAs(box) !== `b${box.index}`) goTo(box.group);
  select(box);
  centre($(`b${box.index}`));
}

// Zooming and dragging

function sheetSize() {
  return canvas.querySelector("svg").viewBox.baseVal;
}

/** Keeps what is at (x, y) of the window in its place. */
function zoomTo(scale, x = canvas.clientWidth / 2, y = canvas.offsetTop + canvas.clientHeight / 2) {
  const svg = canvas.querySelector("svg");
  const before = svg.getBoundingClientRect();
  view.scale = Math.max(0.01, Math.min(5, scale));
  svg.style.width = `${sheetSize().width * view.scale}px`;
  svg.style.height = `${sheetSize().height * view.scale}px`;
  const after = svg.getBoundingClientRect();
  const ratio = after.width / before.width;
  canvas.scrollBy(after.left + (x - before.left) * ratio - x, after.top + (y - before.top) * ratio - y);
}

$("zoom-in").onclick = () => zoomTo(view.scale * 1.25);
$("zoom-out").onclick = () => zoomTo(view.scale / 1.25);
$("fit").onclick = () => {
  const { width, height } = sheetSize();
  zoomTo(Math.min(USUAL_SCALE, (canvas.offsetWidth - 4) / width, (canvas.offsetHeight - 4) / height));
};
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomTo(view.scale * Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event.clientX, event.clientY);
}, { passive: false });

let drag = null;
canvas.onpointerdown = (event) => {
  const isOnScrollBar = event.target === canvas &&
    (event.offsetX >= canvas.clientWidth || event.offsetY >= canvas.clientHeight);
  drag = isOnScrollBar ? null : { x: event.clientX, y: event.clientY, distance: 0 };
};
canvas.onpointermove = (event) => {
  if (!drag || event.buttons !== 1 || event.pointerType !== "mouse") return;
  const [dx, dy] = [drag.x - event.clientX, drag.y - event.clientY];
  canvas.scrollBy(dx, dy);
  drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(dx, dy) };
};

// Selecting

/** Dims all but what lies within `view.reach` wires before or after the selected box. */
function highlight() {
  const edges = [...canvas.querySelectorAll(".edge")].map((edge) => [edge.id, ...edge.id.split("-")]);
  const selected = view.selected && `b${view.selected.index}`;
  const near = new Set([selected]);
  for (const [here, there] of [[1, 2], [2, 1]]) {
    let front = new Set([selected]);
    for (let step = 0; step < view.reach; step++) {
      const crossed = edges.filter((edge) => front.has(edge[here]));
      front = new Set(crossed.map((edge) => edge[there]));
      for (const edge of crossed) near.add(edge[0]).add(edge[there]);
    }
  }
  const found = new Set(view.found.map(shownAs));
  canvas.classList.toggle("focused", selected !== null);
  for (const shape of canvas.querySelectorAll(".node, .edge")) {
    shape.classList.toggle("near", near.has(shape.id));
    shape.classList.toggle("selected", shape.id === selected);
    shape.classList.toggle("found", found.has(shape.id));
  }
}

function entries(title, items) {
  const entry = ({ box, note = box.time || box.change, change = box.change }) =>
    element("button", { className: `entry ${change}`, onclick: () => reveal(box) },
      element("b", {}, box.title), element("span", {}, note),
      box.name === box.title ? "" : element("small", {}, box.name));
  const rest = items.length - MOST_LISTED;
  return [element("h2", {}, title), ...items.slice(0, MOST_LISTED).map(entry),
    rest > 0 ? element("p", {}, `and ${rest} more`) : ""];
}

function select(box) {
  view.selected = box;
  highlight();
  $("details").hidden = box === null;
  if (box === null) return;
  const rows = [["change", box.change], [isError ? "share" : "time", box.time], ...box.details].filter(([, value]) => value !== "");
  const reach = element("input", { id: "reach", type: "range", min: 1, max: 12, value: view.reach });
  reach.oninput = () => {
    view.reach = reach.valueAsNumber;
    highlight();
  };
  $("details").replaceChildren(
    element("h1", {}, box.title),
    box.name === box.title ? "" : element("p", {}, box.name),
    element("dl", {}, ...rows.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)])),
    element("label", {}, "Neighbourhood", reach),
    ...(box.sources.length > 0 ? entries("Reads", box.sources) : []),
    ...(box.readers.length > 0 ? entries("Read by", box.readers) : []));
}

canvas.onclick = (event) => {
  if (drag?.distance > 4) return;
  const shape = event.target.closest(".node") ?? event.target.closest(".cluster > text")?.parentNode;
  if (!shape) return select(null);
  const index = parseInt(shape.id.slice(1), 10);
  if (shape.id[0] === "g") goTo(index);
  if (shape.id[0] === "b") select(boxes[index]);
  if (shape.id[0] === "s") reveal(boxes[index]);
};

// The list

function overview() {
  const items = (chosen) => chosen.map((box) => ({ box }));
  const changed = boxes.filter((box) => box.change);
  const timed = boxes.filter((box) => box.time).sort((a, b) => b.seconds - a.seconds);
  if (isDifference) return entries(counted(changed.length, "difference", "differences"), items(changed));
  const hint = groups.length > 1 && !startsUnfolded ? "Click a block to open it. Esc folds it again." : "";
  if (timed.length > 0) {
    const notes = [run, hint].filter(Boolean).map((note) => element("p", {}, note));
    return [...notes, ...entries(isError ? "Most error" : "Slowest", items(timed))];
  }
  return [element("h2", {}, "Getting around"), ...[
    hint,
    groups.some((group) => group.isStack) ? "A block with a thick border holds layers that repeat." : "",
    "Click a node for its details and its neighbourhood.",
    "Drag or scroll to move. Hold Ctrl and scroll to zoom.",
  ].map((text) => element("p", {}, text))];
}

function counted(count, one, many) {
  return `${count || "No"} ${count === 1 ? one : many}`;
}

function search() {
  const query = $("search").value.trim().toLowerCase();
  const words = query.split(/\s+/);
  const isExact = (box) => box.name.toLowerCase() === query || box.title.toLowerCase() === query;
  view.found = query === "" ? [] : boxes.filter((box) => words.every((word) => box.text.includes(word)));
  view.found.sort((a, b) => isExact(b) - isExact(a));
  const matches = () => entries(counted(view.found.length, "match", "matches"), view.found.map((box) => ({ box })));
  $("list").replaceChildren(...(query === "" ? overview() : matches()));
  highlight();
}

$("search").oninput = search;
$("search").onkeydown = (event) => {
  if (event.key !== "Enter" || view.found.length === 0) return;
  reveal(view.found[(view.found.indexOf(view.selected) + 1) % view.found.length]);
};
$("fold").onclick = () => goTo(view.group, !view.isUnfolded);
document.onkeydown = (event) => {
  if (event.target === $("search")) {
    if (event.key === "Escape" && $("search").value === "") canvas.focus();
  } else if (event.key === "/") {
    event.preventDefault();
    $("search").select();
  } else if (event.key === "Escape" && view.selected) {
    select(null);
  } else if (event.key === "Escape" && view.group > 0) {
    goTo(groups[view.group].parent);
  }
};
window.onpopstate = ({ state }) => showSheet(state?.group ?? 0, state?.isUnfolded ?? startsUnfolded);

for (const [meaning, fill, border] of legend) {
  const swatch = element("i");
  Object.assign(swatch.style, { background: fill, borderColor: border });
  $("legend").append(element("span", {}, swatch, meaning));
}
showSheet(0, startsUnfolded);
search();
