// Draws the stage: the photo's place, the masks over it, and the cursor.

import { byId } from "./dom.js";
import { grippedSides } from "./gestures.js";
import { Painter, strokeColour } from "./painter.js";
import { objects, onChange, page, selection } from "./state.js";
import { View } from "./view.js";

export const canvas = byId("masks");
export const view = new View(byId("stage"), showView);
export const painter = new Painter(canvas, view);
export const brushRadius = () => byId("brush").valueAsNumber;

let frame = 0;

// However many changes arrive, the canvas is drawn once a frame.
export function paint() {
  frame ||= requestAnimationFrame(paintNow);
}

function paintNow() {
  frame = 0;
  const shown = objects(page.drag);
  const activeKey = page.drag?.edit?.object ?? page.selected;
  painter.paint(shown, shown.find(({ key }) => key === activeKey), page);
  if (page.drag?.shape) {
    canvas.dispatchEvent(new CustomEvent("maskdrawn", { detail: { pointerTime: page.drag.shapeTime } }));
  }
}

function showView() {
  const { style, classList } = byId("photo");
  Object.assign(style, { width: `${view.size[0] * view.scale}px`, height: `${view.size[1] * view.scale}px` });
  style.transform = `translate(${view.x}px, ${view.y}px)`;
  classList.toggle("magnified", view.scale >= 4);
  byId("zoom").textContent = `${Math.round(100 * view.scale)}%`;
  paint();
}

export function showCursor(position) {
  const panning = page.tool === "pan" || page.spaceHeld;
  const brushing = !panning && page.tool !== "box";
  const cursor = byId("cursor");
  cursor.hidden = !brushing;
  if (brushing) {
    const radius = brushRadius();
    cursor.style.width = cursor.style.height = `${2 * radius}px`;
    cursor.style.transform = `translate(${position[0] - radius}px, ${position[1] - radius}px)`;
    cursor.style.setProperty("--colour", strokeColour(page.tool === "object"));
  }
  if (page.drag) return;
  const grip = brushing ? "" : grippedSides(selection()?.box, view, position).reverse().map((side) => "wnes"[side]).join("");
  canvas.style.cursor = panning ? "grab" : grip ? `${grip}-resize` : "crosshair";
}

onChange(paint);
canvas.addEventListener("pointerleave", () => (byId("cursor").hidden = true));
