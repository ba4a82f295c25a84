// The list of the open photo's objects, and the selected one's strokes.

import { byId, onSingleClick, setText, showName, showRows, showScore } from "./dom.js";
import { assignClass, remove, removeStroke, select } from "./editing.js";
import { classColour, strokeColour } from "./painter.js";
import { canEdit, objects, onChange, page, selection, update } from "./state.js";

let scrolledTo = null;

function noteOn({ note, review, flags = [] }) {
  const request = review && "Cut again from older prompts: please review.";
  return [note, request, flags.join(", ").replaceAll("_", " ")].filter(Boolean).join(" ");
}

function showStrokes(list, key, strokes) {
  showRows(list, strokes, ({ id }) => id, "stroke-row", (row, { id, foreground, points }) => {
    const name = `${foreground ? "+" : "−"} ${points.length > 1 ? "stroke" : "click"}`;
    row.style.setProperty("--colour", strokeColour(foreground));
    row.onpointerenter = () => update({ markedStroke: id });
    row.onpointerleave = () => update({ markedStroke: null });
    setText(row.querySelector("span"), name);
    onSingleClick(row.querySelector("button"), () => removeStroke(key, id));
  });
}

function showObject(row, object) {
  const isSelected = object.key === page.selected;
  row.ariaCurrent = isSelected;
  row.style.setProperty("--colour", classColour(page.classes, object.name));
  row.onclick = () => select(object.key);
  showName(row.querySelector("input"), object.name, (name) => assignClass({ name }, object));
  showScore(row.querySelector(".score"), object.score ?? undefined);
  onSingleClick(row.querySelector(".delete"), () => remove(object.key));
  setText(row.querySelector(".note"), noteOn(object));
  showStrokes(row.querySelector(".strokes"), object.key, isSelected ? object.strokes : []);
  if (isSelected && scrolledTo !== row) (scrolledTo = row).scrollIntoView({ block: "nearest" });
}

onChange(() => {
  showRows(byId("objects"), objects(), ({ key }) => key, "object-row", showObject);
  byId("next-object").hidden = !canEdit() || Boolean(selection());
  byId("next-object").style.setProperty("--colour", classColour(page.classes, page.nextClass.name));
  setText(byId("next-object").querySelector("b"), page.nextClass.name);
});
