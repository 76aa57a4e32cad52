// The inbox: a cursor for the keyboard, and rows that hold still under it or under the pointer.

import { update } from "./regions.js";

const results = document.getElementById("results");
const rows = () => [...results.querySelectorAll(".row")];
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

// Nothing is decided from a row: it shows only a glimpse.
function open(intent) {
  if (document.activeElement.matches(".row")) location.assign(document.activeElement.href + intent);
  else move(1);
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
  // Later, because between two rows the focus is for a moment in neither.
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
  };
  return { apply, keys };
}
