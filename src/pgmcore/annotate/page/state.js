// What the page holds. All of the work is the server's: the page shows its latest word, and never edits a copy.

export const page = {
  // From the server.
  job: null, // { model, formats, format, ... }
  rows: [], // { name, score, state } of every photo
  classes: [], // { id, name, added, removed }
  photo: null, // null while another is on its way, so that nothing can be done to the one being left

  index: 0, // the photo on show, or on its way
  selected: null, // an object's key; with none, the next box or click starts a new object
  nextClass: { name: "" }, // of the next new object; it has no id until the server has listed it
  tool: "box",
  isolated: false,
  spaceHeld: false,
  markedStroke: null,
  drag: null, // { move, edit, shape, ... }
  sent: [], // { edit, shape } that the server has not yet answered
  unsaved: [], // { edit, reason } that it could not write
  notices: new Map(), // topic -> { text, level, buttons }
  connected: true,
  exporting: null, // the share that is done
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function update(changes) {
  Object.assign(page, changes);
  for (const listener of listeners) listener();
}

// The photo's objects, with the boxes and strokes that are on their way to the server.
export function objects(drag = null) {
  const shown = new Map(page.photo?.objects.map((object) => [object.key, object]));
  for (const { edit, shape } of [...page.sent, drag ?? {}]) {
    if (edit?.op !== "shape" || edit.photo !== page.photo?.index) continue;
    const before = shown.get(edit.object) ?? { key: edit.object, name: edit.name, strokes: [], outlines: [] };
    const isNew = edit.stroke && !before.strokes.some(({ id }) => id === edit.id);
    const strokes = isNew ? [...before.strokes, { id: edit.id, ...edit.stroke }] : before.strokes;
    shown.set(edit.object, { ...before, ...shape, box: edit.box ?? before.box, strokes });
  }
  return [...shown.values()];
}

export const selection = () => objects().find(({ key }) => key === page.selected);
export const canEdit = () => Boolean(page.photo && !page.photo.problem);
