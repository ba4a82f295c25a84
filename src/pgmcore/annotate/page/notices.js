// Messages over the photo. Each stays until it is dismissed, or another on the same topic takes its place.

import { byId, element, onSingleClick, setText, showRows } from "./dom.js";
import { onChange, page, update } from "./state.js";

// `buttons` maps a label to what it does.
export function notify(topic, text, level = "warning", buttons = { Dismiss: () => dismiss(topic) }) {
  page.notices.set(topic, { text, level, buttons });
  update();
}

export function dismiss(topic) {
  if (page.notices.delete(topic)) update();
}

// For what was asked and refused. The next edit or photo clears it.
export function showRefusal({ message }) {
  if (page.connected) notify("refusal", message[0].toUpperCase() + message.slice(1));
}

function showNotice(row, [, { text, level, buttons }]) {
  const [actions, labels] = [row.querySelector("div"), Object.keys(buttons)];
  row.dataset.level = level;
  setText(row.querySelector("p"), text);
  if (!actions.children.length) actions.append(...labels.map((label) => element("button", label)));
  for (const button of actions.children) onSingleClick(button, buttons[button.textContent]);
}

onChange(() => showRows(byId("notices"), [...page.notices], ([topic]) => topic, "notice", showNotice));
