// Small helpers for the panels. Names from files and people are only ever set as text.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, ...children) {
  const parent = document.createElement(tag);
  parent.append(...children);
  return parent;
}

// Replacing a text node between the press and the release would lose the click on it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Each item keeps its own row for as long as it is listed, so that a click or a half-typed name outlives any
// message from the server, and never lands on another item.
export function showRows(list, items, keyOf, template, fill) {
  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  const keys = items.map((item) => String(keyOf(item)));
  const listed = new Set(keys);
  for (const [key, row] of rows) if (!listed.has(key)) row.remove();
  let place = list.firstElementChild;
  items.forEach((item, index) => {
    const row = rows.get(keys[index]) ?? fromTemplate(template);
    row.dataset.key = keys[index];
    if (row === place) place = row.nextElementSibling;
    else list.insertBefore(row, place);
    fill(row, item, index);
  });
}

// The second click of a double click is a slip: the first may have put something else under the pointer.
export function onSingleClick(target, action) {
  target.onclick = (event) => {
    event.stopPropagation();
    if (event.detail < 2) action();
  };
}

// A name is given to `commit` when its field is left, if it was typed in. Until then the field is `data-typed`.
export function showName(input, name, commit) {
  if (!("typed" in input.dataset) && input.value !== name) input.value = name;
  input.oninput = () => (input.dataset.typed = "");
  input.onkeydown = ({ key, isComposing }) => {
    if (isComposing) return;
    if (key === "Escape") input.value = name;
    if (key === "Escape" || key === "Enter") input.blur();
  };
  input.onblur = () => {
    const typed = "typed" in input.dataset && input.value.trim();
    delete input.dataset.typed;
    if (typed && typed !== name) commit(typed);
    else input.value = name;
  };
}

export function showScore(cell, score) {
  setText(cell, score?.toFixed(2) ?? "");
  cell.dataset.level = score < 0.6 ? "bad" : score < 0.8 ? "doubt" : "";
}
