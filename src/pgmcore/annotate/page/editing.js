// What can be done to the open photo and its objects.

import { save } from "./saving.js";
import { objects, page, selection, update } from "./state.js";

export function select(key) {
  update({ selected: key ?? null });
}

export function selectNeighbour(offset) {
  const all = objects();
  const place = all.findIndex(({ key }) => key === page.selected);
  select(all.at(place < 0 ? Math.min(offset, 0) : (place + offset) % all.length)?.key);
}

// Nothing is selected afterwards, so that a second Delete has nothing to take.
export function remove(key) {
  if (key === page.selected) select(null);
  save({ op: "delete", object: key });
}

export function removeStroke(key, id) {
  save({ op: "unstroke", object: key, stroke: id });
}

// Gives the class to an object, if there is one, and to the new ones that follow.
export function assignClass({ id, name }, object = selection()) {
  update({ nextClass: { id, name } });
  if (object) save({ op: "assign", object: object.key, class: id, name });
}

// Selects the object that the step changed. If that is gone, the next box starts a new one.
export async function step(direction) {
  const { index, selected } = page;
  const result = await save({ op: direction });
  if (result?.object && page.index === index && page.selected === selected) {
    select(objects().find(({ key }) => key === result.object)?.key);
  }
}
