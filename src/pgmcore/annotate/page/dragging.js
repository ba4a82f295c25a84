// The pointer on the stage, from a press through its previews to the saved edit.

import { latestOnly, request } from "./connection.js";
import { select } from "./editing.js";
import { boxGesture, panGesture, pinch, slipGuard, strokeGesture } from "./gestures.js";
import { showRefusal } from "./notices.js";
import { save } from "./saving.js";
import { brushRadius, canvas, paint, painter, showCursor, view } from "./stage.js";
import { canEdit, objects, page, selection, update } from "./state.js";

const CLICK_RADIUS = 3;
const preview = latestOnly(showRefusal);
const fingers = new Map(); // pointer id -> position

function press(event) {
  const position = view.onStage(event);
  canvas.setPointerCapture(event.pointerId);
  document.activeElement.blur();
  if (event.pointerType === "touch") fingers.set(event.pointerId, position);
  // The first finger of a pinch was no drag.
  if (fingers.size > 1) return update({ drag: null });
  if (!canEdit() || page.drag) return;
  // A gesture that is meant for an existing object gives its key instead.
  const newObject = { object: crypto.randomUUID(), class: page.nextClass.id, name: page.nextClass.name };
  const common = { id: crypto.randomUUID(), op: "shape", photo: page.index, ...newObject };
  page.drag = { pointer: event.pointerId, common, ...gestureFor(event, position) };
  move(event);
}

function gestureFor(event, start) {
  const isRight = event.button === 2;
  if (page.tool === "pan" || page.spaceHeld || event.button === 1 || (page.tool === "box" && isRight)) {
    return { move: panGesture(view, start) };
  }
  if (page.tool !== "box") {
    return { move: strokeGesture(view, (page.tool === "object") !== isRight, brushRadius(), selection()) };
  }
  const [isDrag, box] = [slipGuard(start, event.pointerType), boxGesture(view, start, selection())];
  return { move: (position) => (isDrag(position) ? box(position) : null), click: () => !isDrag(start) && click(start) };
}

// Selects what is under the pointer. With nothing there and nothing selected, it starts an object at that point.
function click(position) {
  const object = painter.objectAt(objects(), position);
  if (!object && !selection()) return strokeGesture(view, true, CLICK_RADIUS)(position);
  select(object?.key);
  return null;
}

function editOf(drag, change) {
  // Masks are outlined, and large ones cut, no finer than the screen can show.
  const step = Math.max(1, Math.floor(1 / (view.scale * devicePixelRatio)));
  return change ? { ...drag.common, ...change, step } : null;
}

function move(event) {
  const position = view.onStage(event);
  if (fingers.has(event.pointerId)) {
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) pinch(view, [fingers.get(event.pointerId), position], [other, other]);
    fingers.set(event.pointerId, position);
  }
  showCursor(position);
  const { drag } = page;
  if (drag?.pointer !== event.pointerId) return;
  const edit = (drag.edit = editOf(drag, drag.move(position)));
  paint();
  if (!edit) return;
  preview(async () => {
    if (page.drag !== drag) return;
    Object.assign(drag, { shape: await request({ ...edit, op: "preview" }), shapeTime: event.timeStamp });
    paint();
  });
}

function release(event) {
  fingers.delete(event.pointerId);
  const { drag } = page;
  if (drag?.pointer !== event.pointerId) return;
  const edit = event.type === "pointerup" && editOf(drag, drag.move(view.onStage(event)) ?? drag.click?.());
  update({ drag: null, selected: edit ? edit.object : page.selected });
  if (edit) save(edit, drag.shape);
}

canvas.addEventListener("pointerdown", press);
// Browsers hold pointermove back until the next frame, by when the mask could be ready.
canvas.addEventListener("onpointerrawupdate" in canvas ? "pointerrawupdate" : "pointermove", move);
canvas.addEventListener("pointerup", release);
canvas.addEventListener("pointercancel", release);
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  // A pinch on a touchpad arrives as small wheel steps with Ctrl held.
  const speed = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002;
  view.zoom(Math.exp(-event.deltaY * speed), view.onStage(event));
}, { passive: false });
