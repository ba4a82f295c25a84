// The list of classes. The first nine have a number key.

import { byId, onSingleClick, setText, showName, showRows } from "./dom.js";
import { assignClass } from "./editing.js";
import { classColour } from "./painter.js";
import { save } from "./saving.js";
import { onChange, page, update } from "./state.js";

export const NUMBER_KEYS = [..."123456789"];
let offered = null;

async function rename(category, name) {
  const renamed = await save({ op: "renameClass", class: category.id, name });
  if (renamed && page.className === category.name) update({ className: name });
}

function showClass(row, category, place) {
  const input = row.querySelector("input");
  row.ariaCurrent = category.name === page.className;
  row.style.setProperty("--colour", classColour(page.classes, category.name));
  row.onclick = ({ target }) => target !== input && assignClass(category);
  setText(row.querySelector("kbd"), NUMBER_KEYS[place] ?? "");
  setText(row.querySelector(".score"), `id ${category.id}`);
  showName(input, category.name, (name) => rename(category, name));
  onSingleClick(row.querySelector(".rename"), () => (input.focus(), input.select()));
  row.querySelector(".delete").hidden = !category.added;
  onSingleClick(row.querySelector(".delete"), () => save({ op: "removeClass", class: category.id }));
}

showName(byId("new-class"), "", (name) => {
  byId("new-class").value = "";
  save({ op: "addClass", name });
});

onChange(() => {
  showRows(byId("classes"), page.classes, ({ id }) => id, "class-row", showClass);
  if (offered !== page.classes) byId("names").replaceChildren(...page.classes.map(({ name }) => new Option(name)));
  offered = page.classes;
});
