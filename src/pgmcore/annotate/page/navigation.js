// Going from photo to photo.

import { latestOnly, request } from "./connection.js";
import { byId } from "./dom.js";
import { dismiss, notify, showRefusal } from "./notices.js";
import { save } from "./saving.js";
import { view } from "./stage.js";
import { page, update } from "./state.js";

const load = latestOnly(showRefusal);
let newest = null; // the server's latest word on a photo, which may come before its picture
let visits = 0;
let lastWorst = null;

export function takePhoto(photo) {
  newest = photo;
  if (page.photo?.index === photo.index) page.photo = photo;
}

// With `key`, that object is selected and fills the stage.
export function open(wanted, key = null) {
  const index = Math.min(Math.max(wanted, 0), page.rows.length - 1);
  if (index === page.photo?.index && !key) return;
  const visit = ++visits;
  dismiss("refusal");
  document.activeElement.blur(); // a name that is being typed belongs to the photo being left
  update({ index, photo: null, selected: null, drag: null });
  load(async () => {
    await request({ op: "open", photo: index });
    const picture = visit === visits && (await loadPicture(newest));
    if (visit === visits) show(newest, picture, key);
  });
}

async function loadPicture({ index, problem }) {
  const picture = byId("photo").cloneNode();
  picture.hidden = Boolean(problem);
  picture.removeAttribute("src");
  if (!problem) {
    picture.src = `api/photos/${index}/picture`;
    await picture.decode();
  }
  return picture;
}

function show(photo, picture, key) {
  byId("photo").replaceWith(picture);
  history.replaceState(null, "", `#${photo.index + 1}`);
  const object = photo.objects.find((each) => each.key === (key ?? photo.worst));
  view.fit(photo.size);
  if (key && object?.bounds) view.frame(object.bounds);
  update({ photo, selected: object?.key ?? null, tool: object ? page.tool : "box" });
}

export function openNextUnfinished() {
  const { rows, index } = page;
  const isUnfinished = ({ state }, place) => place !== index && state !== "done" && state !== "unreadable";
  const later = rows.findIndex((row, place) => place > index && isUnfinished(row, place));
  const next = later < 0 ? rows.findIndex(isUnfinished) : later;
  if (next < 0) notify("refusal", "No other photo is unfinished.", "info");
  else open(next);
}

export async function openNextWorst() {
  const { index } = page;
  const visit = ++visits;
  update({ photo: null, drag: null });
  lastWorst = await request({ op: "worst", after: lastWorst }).catch(showRefusal);
  if (visit !== visits) return;
  open(lastWorst?.photo ?? index, lastWorst?.object);
  if (lastWorst === null) notify("refusal", "No object is left to review.", "info");
}

export function toggleDone() {
  const done = !page.photo.done;
  save({ op: "done", done });
  if (done) openNextUnfinished();
}
