// Ties the buttons, the keys and the server's news to the page, and starts it.

import { ACTIONS, isEnabled, run } from "./actions.js";
import { takeClasses } from "./classlist.js";
import { connect } from "./connection.js";
import { byId, element, setText } from "./dom.js";
import "./dragging.js";
import { SHORTCUTS, actionFor } from "./keys.js";
import { open, takePhoto } from "./navigation.js";
import { dismiss, notify } from "./notices.js";
import "./objectlist.js";
import "./photolist.js";
import { canEdit, onChange, page, selection, update } from "./state.js";

// For each tool: with an object selected, and with none.
const HINTS = {
  box: [
    "Drag the box's edges, or a box round another object. Click an object to select it.",
    "Drag a box round an object, or click on it.",
  ],
  object: ["Click or paint what the mask misses.", "Click or paint on an object."],
  background: ["Click or paint what does not belong.", "Select an object first."],
  pan: ["Drag to move the photo.", "Drag to move the photo."],
};
const buttons = document.querySelectorAll("[data-action]");

function indexInAddress() {
  const place = Number.parseInt(location.hash.slice(1));
  return place ? place - 1 : page.job.index;
}

function takeNews({ job, classes, changedRows, photo, progress }) {
  if (job) start(job);
  if (classes) takeClasses(classes);
  if (changedRows) page.rows = page.rows.map((row, index) => changedRows[index] ?? row);
  if (photo) takePhoto(photo);
  if (progress !== undefined && page.exporting !== null) page.exporting = progress;
  if (classes || changedRows || photo || progress !== undefined) update();
}

// Also after a broken connection, when anything may have changed.
function start(job) {
  if (!page.job) {
    page.nextClass = job.nextClass;
    byId("format").replaceChildren(...job.formats.map((name) => new Option(name, name, false, name === job.format)));
    job.notices.forEach((text) => notify(text, text));
  }
  update({ job, rows: job.rows, photo: null, connected: true });
  dismiss("connection");
  open(indexInAddress());
}

function loseConnection() {
  if (!page.connected) return;
  page.connected = false;
  const text = "The server has stopped, or cannot be reached. If you start it again, open its new address.";
  notify("connection", text, "error", {});
}

function showControls() {
  for (const button of buttons) {
    button.disabled = !isEnabled(button.dataset.action);
    button.ariaPressed = ACTIONS[button.dataset.action].pressed?.() ?? null;
  }
  const { photo, exporting } = page;
  const name = page.rows[page.index]?.name ?? "";
  document.title = `${name} · pgmcore`;
  document.body.classList.toggle("loading", !photo);
  document.body.classList.toggle("single", page.rows.length === 1);
  setText(byId("export-text"), exporting === null ? "Export all" : `Exporting ${Math.floor(100 * exporting)}%`);
  setText(byId("done-text"), photo?.done ? "Done: reopen" : "Mark as done");
  setText(byId("hint"), canEdit() ? HINTS[page.tool][selection() ? 0 : 1] : "");
  const about = [name, photo?.size?.join(" × "), page.job && `model: ${page.job.model}`];
  setText(byId("about"), about.filter(Boolean).join(" · "));
  setText(byId("photo-note"), photo?.note ?? "");
  setText(byId("problem").querySelector("p"), photo?.problem ?? "");
  byId("problem").hidden = !photo?.problem;
}

for (const button of buttons) {
  button.addEventListener("click", (event) => run(button.dataset.action, event.detail > 1));
}
// After the mouse has used a control, keys are shortcuts again: Space pans, and does not press it once more.
addEventListener("click", ({ detail, target }) => detail && target.closest("button, summary, #brush")?.blur(), true);
addEventListener("change", ({ target }) => target.matches("select") && target.blur());
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) return;
  if (event.key === " ") page.spaceHeld = true;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  run(action, event.repeat);
});
addEventListener("keyup", (event) => (page.spaceHeld &&= event.key !== " "));
addEventListener("blur", () => (page.spaceHeld = false));
addEventListener("hashchange", () => page.job && open(indexInAddress()));

for (const [meaning, ...keys] of SHORTCUTS) {
  const cell = element("dd", ...keys.map((key) => element("kbd", key)));
  byId("shortcuts").append(element("div", element("dt", meaning), cell));
}
onChange(showControls);
update();
connect(takeNews, loseConnection);
