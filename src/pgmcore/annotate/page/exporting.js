// Downloads. The server makes each from its saved work, after every edit that was sent before.

import { request } from "./connection.js";
import { byId, counted } from "./dom.js";
import { dismiss, notify, showRefusal } from "./notices.js";
import { page, update } from "./state.js";

function download(path) {
  Object.assign(document.createElement("a"), { href: `api/${path}`, download: "" }).click();
}

export function exportPicture(kind) {
  request({ op: "picture", kind, photo: page.index, object: page.selected }).then(download, showRefusal);
}

export async function exportAll() {
  const missed = page.unsaved.length;
  dismiss("export");
  update({ exporting: 0 });
  try {
    const { path, summary, warnings } = await request({ op: "export", format: byId("format").value });
    if (missed) warnings.push(`It lacks the ${counted(missed, "edit")} that could not be saved.`);
    notify("export", [summary, ...warnings].join(" "), warnings.length ? "warning" : "info");
    download(path);
  } catch (error) {
    notify("export", `The export failed: ${error.message}`, "error");
  } finally {
    update({ exporting: null });
  }
}
