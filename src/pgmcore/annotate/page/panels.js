// The lists beside the photo. Names are only ever set as text.

import { objectColour } from "./painter.js";

export const byId = (id) => document.getElementById(id);
const rowFrom = (template) => byId(template).content.firstElementChild.cloneNode(true);

function element(tag, ...children) {
  const parent = document.createElement(tag);
  parent.append(...children);
  return parent;
}

function showScore(row, score) {
  const cell = row.querySelector(".score");
  cell.textContent = score?.toFixed(2) ?? "";
  cell.classList.toggle("bad", score < 0.6);
  cell.classList.toggle("doubt", score >= 0.6 && score < 0.8);
}

export function showPhotos(photos, current, onOpen) {
  const rows = photos.map(({ index, name, score, edited }) => {
    const row = rowFrom("photo-row");
    row.title = row.querySelector(".name").textContent = name;
    row.ariaCurrent = index === current;
    row.classList.toggle("edited", edited);
    row.onclick = () => onOpen(index);
    showScore(row, score);
    if (edited) row.querySelector(".score").textContent = "edited";
    return row;
  });
  byId("photos").replaceChildren(...rows);
  byId("photos").querySelector("[aria-current=true]").scrollIntoView({ block: "nearest" });
}

// Rows are reused, so that a name being typed survives a reply from the server.
export function showObjects(objects, active, { onSelect, onRename, onDelete }) {
  const list = byId("objects");
  while (list.children.length > objects.length) list.lastElementChild.remove();
  objects.forEach((object, index) => {
    const row = list.children[index] ?? list.appendChild(rowFrom("object-row"));
    const input = row.querySelector("input");
    row.ariaCurrent = object === active;
    row.style.setProperty("--colour", objectColour(index));
    row.onclick = () => onSelect(object.key);
    if (input !== document.activeElement) input.value = object.name;
    input.onblur = () => onRename(object, input.value.trim());
    input.onkeydown = ({ key }) => {
      if (key === "Escape") input.value = object.name;
      if (key === "Escape" || key === "Enter") input.blur();
    };
    row.querySelector("button").onclick = (event) => {
      event.stopPropagation();
      onDelete(object.key);
    };
    const hasPrompts = object.box || object.strokes.length;
    const flags = object.flags?.join(", ").replaceAll("_", " ");
    row.querySelector(".note").textContent = object.note ?? (hasPrompts ? flags : "Drag a box on the photo.");
    showScore(row, object.score);
    if (object === active) row.scrollIntoView({ block: "nearest" });
  });
}

export function offerNames(names) {
  byId("names").replaceChildren(...[...new Set(names)].map((name) => new Option(name)));
}

export function showShortcuts(shortcuts) {
  for (const [meaning, ...keys] of shortcuts) {
    const cell = element("dd", ...keys.map((key) => element("kbd", key)));
    byId("shortcuts").append(element("div", element("dt", meaning), cell));
  }
}
