// The inbox: a cursor for the keyboard, rows that hold still during updates, and selecting rows for bulk.

import { say } from "./frame.js";
import { update } from "./regions.js";

const results = document.getElementById("results");
const rows = () => [...results.querySelectorAll(".row")];
const boxes = () => [...document.querySelectorAll(".pick input")];
const isInUse = () => results.querySelector(".requests:is(:hover, :focus-within)") !== null;
let latest = null;

function apply(page) {
  latest = page.getElementById("results");
  if (isInUse()) updateInPlace();
  else settle();
}

// Rows that have left stay as placeholders, and new ones go last, so that none moves.
function updateInPlace() {
  const list = results.querySelector(".requests");
  const fresh = new Map([...latest.querySelectorAll(".requests > li")].map((li) => [li.id, li]));
  for (const shown of list.children) {
    shown.classList.toggle("gone", !fresh.has(shown.id));
    update(shown.firstElementChild, fresh.get(shown.id)?.firstElementChild);
    fresh.delete(shown.id);
  }
  for (const row of fresh.values()) list.appendChild(row.cloneNode(true)).classList.add("arrived");
}

function settle() {
  if (!latest || isInUse()) return;
  const known = new Set(rows().map((row) => row.parentElement.id));
  results.querySelectorAll(".arrived").forEach((row) => row.removeAttribute("class"));
  update(results, latest);
  for (const { parentElement: row } of rows()) {
    if (!known.has(row.id)) row.classList.add("arrived");
  }
}

function move(step) {
  const all = rows();
  const at = all.findIndex((row) => row.parentElement.contains(document.activeElement));
  const target = at < 0 ? all[0] : all[at + step];
  target?.focus();
}

// A key only opens the request. A row shows too little to decide from.
function open(intent) {
  if (document.activeElement.matches(".row")) location.assign(document.activeElement.href + intent);
  else move(1);
}

function pickAll() {
  const isPicked = !boxes().every((box) => box.checked);
  for (const box of boxes()) box.checked = isPicked;
}

function pickFocused() {
  const row = document.activeElement.closest(".requests > li");
  const box = row?.querySelector(".pick input");
  if (box) box.checked = !box.checked;
  else if (row) say("This request cannot be decided in bulk.");
}

function enhancePicking() {
  const form = document.getElementById("bulk");
  if (!form) return {};
  document.getElementById("pick-all").addEventListener("click", pickAll);
  function decide() {
    if (boxes().some((box) => box.checked)) form.requestSubmit();
    else say("Select requests with x first.");
  }
  return { x: pickFocused, X: pickAll, b: decide };
}

function leaveOutEmpty({ formData }) {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
}

export function enhanceInbox() {
  if (!results) return null;
  const filters = document.getElementById("filters");
  filters.addEventListener("formdata", leaveOutEmpty);
  filters.addEventListener("change", ({ target }) => {
    if (target.matches("select")) filters.requestSubmit();
  });
  // The check is deferred, because while the focus moves between two rows it is in neither.
  for (const name of ["pointerleave", "focusout"]) {
    results.addEventListener(name, () => setTimeout(settle));
  }
  const keys = {
    j: () => move(1),
    k: () => move(-1),
    a: () => open(""),
    e: () => open("#to-edit"),
    r: () => open("#to-reject"),
    "/": () => document.getElementById("search").select(),
    ...enhancePicking(),
  };
  return { apply, keys };
}
