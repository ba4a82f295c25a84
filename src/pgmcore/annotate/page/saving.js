// Sends edits, keeps those that could not be written, and says truly whether all is saved.

import { request } from "./connection.js";
import { byId, counted, setText } from "./dom.js";
import { dismiss, notify, showRefusal } from "./notices.js";
import { onChange, page, update } from "./state.js";

// An edit says only what it changes. Its id lets the server skip one that is sent twice. `shape` stays on
// show until the answer. Resolves to the server's result, or to undefined if the edit failed.
export async function save(fields, shape) {
  const edit = { id: crypto.randomUUID(), photo: page.index, ...fields };
  const pending = { edit, shape };
  dismiss("refusal");
  update({ sent: [...page.sent, pending] });
  try {
    return await request(edit);
  } catch (error) {
    if (error.unsaved) setUnsaved([...page.unsaved, { edit, reason: error.message }]);
    else showRefusal(error);
  } finally {
    update({ sent: page.sent.filter((each) => each !== pending) });
  }
}

function setUnsaved(unsaved) {
  page.unsaved = unsaved;
  if (!unsaved.length) return dismiss("unsaved");
  const photos = [...new Set(unsaved.map(({ edit }) => page.rows[edit.photo].name))].join(", ");
  const text = `Not saved: ${counted(unsaved.length, "edit")} in ${photos}. The cause: ${unsaved.at(-1).reason}`;
  notify("unsaved", text, "error", { "Try again": retry, Discard: () => setUnsaved([]) });
}

function retry() {
  // A later undo or redo would take another edit than was meant.
  const edits = page.unsaved.map(({ edit }) => edit).filter(({ op }) => op !== "undo" && op !== "redo");
  setUnsaved([]);
  for (const edit of edits) save(edit);
}

const isTyping = () => Boolean(document.querySelector("input[data-typed]"));

function status() {
  if (page.unsaved.length) return ["failed", "Not saved"];
  if (!page.connected) return ["failed", "No server"];
  if (page.sent.length) return ["busy", "Saving…"];
  if (isTyping()) return ["typing", "Typing…"];
  return page.photo ? ["idle", "Saved"] : ["busy", "Loading…"];
}

function showStatus() {
  const [state, text] = status();
  byId("status").dataset.state = state;
  setText(byId("status"), text);
}

onChange(showStatus);
addEventListener("input", showStatus);
addEventListener("focusout", showStatus);
addEventListener("beforeunload", (event) => {
  document.activeElement.blur(); // sends a name that is being typed
  if (page.sent.length || page.unsaved.length) event.preventDefault();
});
