// What each button and key does, and when it may. Both go through `run`.

import { NUMBER_KEYS } from "./classlist.js";
import { byId } from "./dom.js";
import { assignClass, remove, selectNeighbour, step } from "./editing.js";
import { exportAll, exportPicture } from "./exporting.js";
import { open, openNextUnfinished, openNextWorst, toggleDone } from "./navigation.js";
import { view } from "./stage.js";
import { canEdit, page, selection, update } from "./state.js";

const hasMask = () => selection()?.outlines.length > 0;
const isSaving = () => page.sent.length > 0;
const tool = (name) => ({ run: () => update({ tool: name }), pressed: () => page.tool === name });

function focus(input) {
  input.focus();
  input.select();
}

// An action that `repeats` follows a held key or a double click. One that is `midDrag` works during a drag.
export const ACTIONS = {
  box: tool("box"),
  object: tool("object"),
  background: tool("background"),
  pan: tool("pan"),
  isolate: { run: () => update({ isolated: !page.isolated }), pressed: () => page.isolated, midDrag: true },
  cancel: { run: () => update({ drag: null }), midDrag: true },
  smallerBrush: { run: () => byId("brush").stepDown(2), repeats: true },
  largerBrush: { run: () => byId("brush").stepUp(2), repeats: true },
  zoomIn: { run: () => view.zoom(1.4), repeats: true, midDrag: true },
  zoomOut: { run: () => view.zoom(1 / 1.4), repeats: true, midDrag: true },
  fit: { run: () => view.fit(), midDrag: true },
  undo: { run: () => step("undo"), when: () => canEdit() && (page.photo.canUndo || isSaving()), repeats: true },
  redo: { run: () => step("redo"), when: () => canEdit() && (page.photo.canRedo || isSaving()), repeats: true },
  previous: { run: () => open(page.index - 1), when: () => page.index > 0, repeats: true },
  next: { run: () => open(page.index + 1), when: () => page.index < page.rows.length - 1, repeats: true },
  unfinished: { run: openNextUnfinished },
  worst: { run: openNextWorst },
  search: { run: () => focus(byId("search")) },
  done: { run: toggleDone, when: canEdit, pressed: () => Boolean(page.photo?.done) },
  previousObject: { run: () => selectNeighbour(-1), repeats: true },
  nextObject: { run: () => selectNeighbour(1), repeats: true },
  add: { run: () => update({ selected: null, tool: "box" }), when: canEdit },
  rename: { run: () => focus(byId("objects").querySelector("[aria-current=true] input")), when: selection },
  remove: { run: () => remove(page.selected), when: selection },
  cutout: { run: () => exportPicture("cutout"), when: hasMask },
  mask: { run: () => exportPicture("mask"), when: hasMask },
  export: { run: exportAll, when: () => page.exporting === null },
};

NUMBER_KEYS.forEach((key, place) => {
  ACTIONS[`class${key}`] = { run: () => assignClass(page.classes[place]), when: () => place < page.classes.length };
});

export const isEnabled = (name) => Boolean(page.job && (ACTIONS[name].when ?? (() => true))());

export function run(name, isRepeat) {
  const action = ACTIONS[name];
  if (isEnabled(name) && (action.repeats || !isRepeat) && (action.midDrag || !page.drag)) action.run();
}
