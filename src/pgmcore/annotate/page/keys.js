// Keyboard shortcuts: the action that each key runs, and the list shown on the page.

const PLAIN = {
  b: "box",
  f: "object",
  g: "background",
  h: "pan",
  v: "isolate",
  n: "add",
  d: "done",
  u: "unfinished",
  w: "worst",
  "/": "search",
  "[": "smallerBrush",
  "]": "largerBrush",
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
  0: "fit",
  f2: "rename",
  delete: "remove",
  backspace: "remove",
  escape: "cancel",
  arrowleft: "previous",
  arrowright: "next",
  arrowup: "previousObject",
  arrowdown: "nextObject",
};

const command = navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl";

export const SHORTCUTS = [
  ["Previous, next photo", "←", "→"],
  ["Previous, next object", "↑", "↓"],
  ["Choose a class", "1", "…", "9"],
  ["Type a class, delete", "F2", "Del"],
  ["Search the photos", "/"],
  ["Undo", command, "Z"],
  ["Redo", command, "Shift", "Z"],
  ["Brush size", "[", "]"],
  ["Paint the other kind", "Right drag"],
  ["Zoom", "Wheel", "+", "−"],
  ["Fit to window", "0"],
  ["Pan", "Space", "Drag"],
  ["Cancel a drag", "Esc"],
];

export function actionFor(event) {
  const key = event.key.toLowerCase();
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (isPlain && /^[1-9]$/.test(key)) return `class${key}`;
  // Many layouts type [ and ] with AltGr, which arrives as Ctrl and Alt.
  if (key === "[" || key === "]" || isPlain) return PLAIN[key];
  if (event.altKey) return undefined;
  return { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key];
}
