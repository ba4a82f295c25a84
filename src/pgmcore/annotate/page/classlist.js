// The list of classes. The first nine have a number key.

import { byId, onSingleClick, setText, showName, showRows } from "./dom.js";
import { assignClass } from "./editing.js";
import { classColour } from "./painter.js";
import { save } from "./saving.js";
import { onChange, page } from "./state.js";

export const NUMBER_KEYS = [..."123456789"];
let offered = null;

// The class for new objects follows a rename or a removal, whichever tab made it.
export function takeClasses(classes) {
  const { id, name } = page.nextClass;
  const listed = classes.find((each) => each.id === id) ?? classes.findLast((each) => each.name === name);
  page.nextClass = listed ?? (id === undefined ? { name } : (classes[0] ?? { name: page.job.defaultClass }));
  page.classes = classes;
}

function showClass(row, category, place) {
  const input = row.querySelector("input");
  row.ariaCurrent = category.id === page.nextClass.id;
  row.style.setProperty("--colour", classColour(page.classes, category.name));
  row.onclick = ({ target }) => target !== input && assignClass(category);
  setText(row.querySelector("kbd"), NUMBER_KEYS[place] ?? "");
  setText(row.querySelector(".score"), `id ${category.id}`);
  showName(input, category.name, (name) => save({ op: "renameClass", class: category.id, name }));
  onSingleClick(row.querySelector(".rename"), () => (input.focus(), input.select()));
  row.querySelector(".delete").hidden = !category.added;
  onSingleClick(row.querySelector(".delete"), () => save({ op: "removeClass", class: category.id }));
}

showName(byId("new-class"), "", (name) => {
  byId("new-class").value = "";
  assignClass({ name }, null);
  save({ op: "addClass", name });
});

onChange(() => {
  showRows(byId("classes"), page.classes, ({ id }) => id, "class-row", showClass);
  if (offered !== page.classes) byId("names").replaceChildren(...page.classes.map(({ name }) => new Option(name)));
  offered = page.classes;
});
