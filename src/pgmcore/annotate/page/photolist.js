// The list of photos. Only the rows in view exist, so that its length costs nothing.

import { byId, setText, showRows, showScore } from "./dom.js";
import { open } from "./navigation.js";
import { onChange, page } from "./state.js";

const ROW_HEIGHT = 38;
const SPARE_ROWS = 4;
// File names often differ only at their end, so a long one is shortened in the middle.
const TAIL = 12;
const MARKS = { done: "✓ done", edited: "edited", review: "review", unreadable: "unreadable" };

const scroller = byId("scroller");
let listed = []; // the indices of the photos that the search and the filter let through
let shown = {};

const folded = (text) => text.normalize("NFC").toLowerCase();

function filter() {
  const words = folded(byId("search").value).split(/\s+/);
  const wanted = byId("filter").value;
  const passes = ({ name, state }) =>
    (!wanted || state === wanted || (wanted === "unfinished" && state !== "done")) &&
    words.every((word) => !word || folded(name).includes(word));
  listed = [...page.rows.keys()].filter((index) => passes(page.rows[index]));
  const [, place] = byId("search").value.match(/^\s*#?([1-9]\d*)\s*$/) ?? [];
  if (place <= page.rows.length) listed = [place - 1, ...listed.filter((index) => index !== place - 1)];
  byId("photos").style.height = `${listed.length * ROW_HEIGHT}px`;
  byId("no-photos").hidden = listed.length > 0;
}

function showVisibleRows() {
  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const visible = listed.slice(first, first + Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  showRows(byId("photos"), visible, (index) => index, "photo-row", (row, index, place) => {
    const { name, score, state } = page.rows[index];
    const folderEnd = name.lastIndexOf("/") + 1;
    const letters = [...name.slice(folderEnd)];
    Object.assign(row.style, { top: `${(first + place) * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    Object.assign(row, { title: name, ariaCurrent: index === page.index, onclick: () => open(index) });
    row.dataset.state = state;
    setText(row.querySelector(".head"), letters.slice(0, -TAIL).join(""));
    setText(row.querySelector(".tail"), letters.slice(-TAIL).join(""));
    setText(row.querySelector(".folder"), `${index + 1}  ${name.slice(0, folderEnd)}`);
    setText(row.querySelector(".mark"), MARKS[state] ?? "");
    showScore(row.querySelector(".score"), state ? undefined : (score ?? undefined));
  });
}

function scrollToOpenPhoto() {
  const top = listed.indexOf(page.index) * ROW_HEIGHT;
  if (top < 0) return;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
}

function showProgress() {
  const done = page.rows.filter(({ state }) => state === "done").length;
  const [count, total] = [done, page.rows.length].map((number) => number.toLocaleString("en"));
  setText(byId("progress-text"), `${count} of ${total} done`);
  Object.assign(byId("progress"), { max: page.rows.length, value: done });
}

onChange(() => {
  const { rows, index } = page;
  if (rows !== shown.rows) {
    filter();
    showProgress();
  }
  if (rows === shown.rows && index === shown.index) return;
  if (index !== shown.index || !shown.rows.length) scrollToOpenPhoto();
  shown = { rows, index };
  showVisibleRows();
});

function search() {
  filter();
  scroller.scrollTop = 0;
  if (!byId("search").value) scrollToOpenPhoto();
  showVisibleRows();
}

scroller.addEventListener("scroll", showVisibleRows);
new ResizeObserver(showVisibleRows).observe(scroller);
byId("filter").addEventListener("change", search);
byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape") {
    target.value = "";
    search();
  }
  if (key === "Enter" && listed.length) open(listed[0]);
  if (key === "Escape" || key === "Enter") target.blur();
});
