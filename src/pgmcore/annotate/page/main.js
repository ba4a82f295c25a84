// The page's state and what changes it. The server holds the prompts; the page shows its latest reply.

import { download, latestOnly, request } from "./api.js";
import { boxGesture, grippedSides, panGesture, strokeGesture } from "./gestures.js";
import { SHORTCUTS, actionFor } from "./keys.js";
import { Painter, strokeColour } from "./painter.js";
import { byId, offerNames, showObjects, showPhotos, showShortcuts } from "./panels.js";
import { View } from "./view.js";

const HINTS = {
  box: "Drag a box round the object, or drag its edges. Click another object to select it.",
  object: "Paint over parts that the mask misses.",
  background: "Paint over parts that do not belong.",
  pan: "Drag to move the photo.",
};

const DURING_A_DRAG = ["cancel", "isolate", "zoomIn", "zoomOut", "fit"];

const canvas = byId("masks");
const view = new View(byId("stage"), showView);
const painter = new Painter(canvas, view);
const preview = latestOnly();
const navigate = latestOnly();

let project; // { index, count, names }
let photo = { objects: [] };
let wantedIndex = 0;
let activeKey = null;
let draft = null; // a new object, which is saved with its first prompt
let tool = "box";
let isolated = false;
let spaceHeld = false;
let drag = null; // { key, move, edit, shape, ... }
let released = []; // drags that stay on show until the server has saved them
let queue = Promise.resolve();
let unfinished = 0;
let frame = 0;

const objects = () => (draft ? [...photo.objects, draft] : photo.objects);
const active = () => objects().find(({ key }) => key === activeKey);
const brushRadius = () => byId("brush").valueAsNumber;

// Showing

// However many changes arrive, the canvas is drawn once a frame.
function paint() {
  frame ||= requestAnimationFrame(paintNow);
}

function paintNow() {
  frame = 0;
  const shown = objects().map((object) => {
    const drags = [...released, drag].filter((each) => each?.edit && each.key === object.key);
    return drags.reduce((sofar, { edit, shape }) => {
      const strokes = edit.stroke ? [...sofar.strokes, edit.stroke] : sofar.strokes;
      return { ...sofar, ...shape, box: edit.box ?? sofar.box, strokes };
    }, object);
  });
  painter.paint(shown, shown[objects().indexOf(active())], isolated);
  if (drag?.shape) canvas.dispatchEvent(new CustomEvent("maskdrawn", { detail: { pointerTime: drag.shapeTime } }));
}

function showView() {
  const { style, classList } = byId("photo");
  Object.assign(style, { width: `${view.size[0] * view.scale}px`, height: `${view.size[1] * view.scale}px` });
  style.transform = `translate(${view.x}px, ${view.y}px)`;
  classList.toggle("magnified", view.scale >= 4);
  byId("zoom").textContent = `${Math.round(100 * view.scale)}%`;
  paint();
}

function show() {
  const hasMask = active()?.outlines.length > 0;
  const enabled = {
    undo: photo.canUndo,
    redo: photo.canRedo,
    previous: wantedIndex > 0,
    next: wantedIndex < project.count - 1,
    add: !photo.problem,
    cutout: hasMask,
    mask: hasMask,
  };
  for (const button of document.querySelectorAll("[data-action]")) {
    const { action } = button.dataset;
    button.disabled = action in enabled && !enabled[action];
    if (action in HINTS || action === "isolate") button.ariaPressed = action === "isolate" ? isolated : action === tool;
  }
  byId("hint").textContent = photo.problem ? "" : HINTS[tool];
  showObjects(objects(), active(), { onSelect: select, onRename: rename, onDelete: remove });
  paint();
}

function showPhoto(state) {
  photo = state;
  if (photo.objects.some(({ key }) => key === draft?.key) || photo.problem) draft = null;
  if (!photo.problem && !objects().length) draft = newObject("object");
  if (!active()) activeKey = objects()[0]?.key;
  document.title = `${photo.name} · pgmcore`;
  byId("position").textContent = `${(photo.index + 1).toLocaleString()} / ${project.count.toLocaleString()}`;
  byId("size").textContent = photo.size?.join(" × ") ?? "";
  byId("problem").hidden = !photo.problem;
  byId("problem").querySelector("p").textContent = photo.problem ?? "";
  project.names = [...new Set([...project.names, ...photo.objects.map(({ name }) => name)])];
  offerNames(project.names);
  showPhotos(photo.nearby, photo.index, open);
  show();
}

function showStatus(state, text) {
  byId("status").dataset.state = state;
  byId("status").textContent = text;
}

function showError(error) {
  Object.assign(byId("alert"), { hidden: false, textContent: error.message });
}

function showCursor(event) {
  const position = view.onStage(event);
  const panning = tool === "pan" || spaceHeld;
  const brushing = !panning && tool !== "box";
  const cursor = byId("cursor");
  cursor.hidden = !brushing;
  if (brushing) {
    const radius = brushRadius();
    cursor.style.width = cursor.style.height = `${2 * radius}px`;
    cursor.style.transform = `translate(${position[0] - radius}px, ${position[1] - radius}px)`;
    cursor.style.setProperty("--colour", strokeColour(tool === "object"));
  }
  if (drag) return;
  const grip = brushing ? "" : grippedSides(active()?.box, view, position).reverse().map((side) => "wnes"[side]).join("");
  canvas.style.cursor = panning ? "grab" : grip ? `${grip}-resize` : "crosshair";
}

// Talking to the server

// Jobs run in the order given, so that an export or an undo sees every edit made before it.
function enqueue(activity, job) {
  unfinished += 1;
  showStatus("busy", `${activity}…`);
  queue = queue.then(job).then(
    () => {
      byId("alert").hidden = true;
      if (--unfinished === 0) showStatus("idle", "Saved");
    },
    (error) => {
      unfinished -= 1;
      showStatus("failed", activity === "Saving" ? "Not saved" : "Failed");
      showError(error);
    },
  );
  return queue;
}

function save(verb, body = {}, finishedDrag = null) {
  const { index } = photo;
  enqueue("Saving", async () => {
    let state = photo;
    try {
      state = await (await request(`photos/${index}/${verb}`, body)).json();
    } finally {
      released = released.filter((each) => each !== finishedDrag);
      if (state.index === photo.index) showPhoto(state);
    }
  });
}

function open(index) {
  wantedIndex = Math.min(Math.max(index, 0), project.count - 1);
  const load = async () => {
    const state = await (await request(`photos/${wantedIndex}`)).json();
    const picture = byId("photo").cloneNode();
    picture.hidden = Boolean(state.problem);
    picture.removeAttribute("src");
    if (!state.problem) {
      picture.src = `api/photos/${state.index}/picture`;
      await picture.decode();
    }
    byId("photo").replaceWith(picture);
    history.replaceState(null, "", `#${state.index + 1}`);
    document.activeElement.blur();
    draft = drag = activeKey = null;
    if (!state.objects.length) tool = "box";
    showPhoto(state);
    view.fit(state.size);
  };
  navigate(() => wantedIndex !== photo.index && enqueue("Loading", load));
}

function exportPicture(kind) {
  const { key, name } = active();
  const path = `photos/${photo.index}/${kind}?${new URLSearchParams({ object: key })}`;
  const stem = photo.name.replace(/^.*\/|\.[^.]*$/g, "");
  enqueue("Exporting", () => download(path, `${stem}-${name}-${kind}.png`));
}

// Objects

function newObject(name) {
  return { key: crypto.randomUUID(), name, box: null, strokes: [], outlines: [] };
}

function select(key) {
  activeKey = key;
  show();
}

function selectNeighbour(offset) {
  if (active()) select(objects().at((objects().indexOf(active()) + offset) % objects().length).key);
}

function rename(object, name) {
  if (name && name !== object.name) {
    object.name = name;
    save("edit", { object: object.key, name });
  } else {
    show();
  }
}

function remove(key) {
  if (key === draft?.key && !released.length) {
    draft = null;
    showPhoto(photo);
  } else if (key) {
    save("edit", { object: key, delete: true });
  }
}

// Dragging

function startDrag(event) {
  if (!active() || drag) return;
  document.activeElement.blur();
  const position = view.onStage(event);
  const isRight = event.button === 2;
  const panning = tool === "pan" || spaceHeld || event.button === 1 || (tool === "box" && isRight);
  let move;
  if (panning) move = panGesture(view, position);
  else if (tool === "box") move = boxGesture(view, position, active().box);
  else move = strokeGesture(view, (tool === "object") !== isRight, brushRadius());
  drag = { move, key: activeKey, pointer: event.pointerId, selects: tool === "box" && !panning };
  canvas.setPointerCapture(event.pointerId);
  moveDrag(event);
}

function moveDrag(event) {
  showCursor(event);
  if (drag?.pointer !== event.pointerId) return;
  const current = drag;
  current.edit = current.move(view.onStage(event));
  if (!current.edit) return;
  // No finer than the screen can show.
  const step = Math.max(1, Math.floor(1 / (view.scale * devicePixelRatio)));
  const body = { object: current.key, ...current.edit, step };
  preview(async () => {
    if (drag !== current) return;
    const shape = await (await request(`photos/${photo.index}/preview`, body)).json();
    if (drag !== current) return;
    Object.assign(current, { shape, shapeTime: event.timeStamp });
    paint();
  }).catch(showError);
  paint();
}

function endDrag(event) {
  if (drag?.pointer !== event.pointerId) return;
  const finished = drag;
  drag = null;
  finished.edit = finished.move(view.onStage(event));
  if (finished.edit) {
    released.push(finished);
    const { name } = objects().find(({ key }) => key === finished.key) ?? {};
    save("edit", { object: finished.key, name, ...finished.edit }, finished);
  } else if (finished.selects) {
    select(painter.objectAt(photo.objects, view.onStage(event))?.key ?? activeKey);
  }
}

// Wiring

const actions = {
  ...Object.fromEntries(Object.keys(HINTS).map((name) => [name, () => (tool = name)])),
  isolate: () => (isolated = !isolated),
  cancel: () => (drag = null),
  smallerBrush: () => byId("brush").stepDown(2),
  largerBrush: () => byId("brush").stepUp(2),
  zoomIn: () => view.zoom(1.4),
  zoomOut: () => view.zoom(1 / 1.4),
  fit: () => view.fit(),
  undo: () => save("undo"),
  redo: () => save("redo"),
  previous: () => open(wantedIndex - 1),
  next: () => open(wantedIndex + 1),
  previousObject: () => selectNeighbour(-1),
  nextObject: () => selectNeighbour(1),
  rename: () => byId("objects").querySelector("[aria-current=true] input")?.select(),
  remove: () => remove(activeKey),
  add() {
    if (photo.problem) return;
    // The last new object may still be on its way to the server.
    if (draft && released.some(({ key }) => key === draft.key)) {
      photo.objects.push(draft);
      draft = null;
    }
    draft ??= newObject(active().name);
    activeKey = draft.key;
    tool = "box";
  },
  cutout: () => exportPicture("cutout"),
  mask: () => exportPicture("mask"),
  coco: () => enqueue("Exporting", () => download("coco", "annotations.json")),
};

function run(action) {
  actions[action]();
  show();
}

function listen() {
  for (const button of document.querySelectorAll("[data-action]")) {
    button.addEventListener("click", (event) => {
      // After a mouse click, Space must pan and not press the button again.
      if (event.detail) button.blur();
      run(button.dataset.action);
    });
  }
  byId("brush").addEventListener("pointerup", () => byId("brush").blur());
  addEventListener("keydown", (event) => {
    if (event.target.matches("input")) return;
    if (event.key === " ") spaceHeld = true;
    const action = actionFor(event);
    if (!action || (drag && !DURING_A_DRAG.includes(action))) return;
    event.preventDefault();
    run(action);
  });
  addEventListener("keyup", (event) => (spaceHeld &&= event.key !== " "));
  addEventListener("blur", () => (spaceHeld = false));
  addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
  addEventListener("hashchange", () => open(indexInAddress()));
  canvas.addEventListener("pointerdown", startDrag);
  // Browsers hold pointermove back until the next frame, by when the mask could be ready.
  canvas.addEventListener("onpointerrawupdate" in canvas ? "pointerrawupdate" : "pointermove", moveDrag);
  canvas.addEventListener("pointerup", endDrag);
  canvas.addEventListener("pointercancel", () => run("cancel"));
  canvas.addEventListener("pointerleave", () => (byId("cursor").hidden = true));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A pinch arrives as small wheel steps with Ctrl held.
    const speed = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002;
    view.zoom(Math.exp(-event.deltaY * speed), view.onStage(event));
  }, { passive: false });
}

function indexInAddress() {
  const place = Number.parseInt(location.hash.slice(1));
  return place ? place - 1 : project.index;
}

showShortcuts(SHORTCUTS);
try {
  project = await (await request("start")).json();
  document.querySelector("nav").hidden = project.count === 1;
  listen();
  open(indexInAddress());
} catch (error) {
  showError(error);
}
