// Choosing several requests in the inbox, and the page that decides them together.

import { say } from "./frame.js";

const boxes = () => [...document.querySelectorAll(".pick input")];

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

export function pickingKeys() {
  const form = document.getElementById("bulk");
  if (!form) return {};
  document.getElementById("pick-all").addEventListener("click", pickAll);
  function decide() {
    if (boxes().some((box) => box.checked)) form.requestSubmit();
    else say("Select requests with x first.");
  }
  return { x: pickFocused, X: pickAll, b: decide };
}

// A key only moves to a button, so that one slip cannot decide fifty requests.
export function enhanceBulk() {
  if (!document.getElementById("together")) return null;
  const focus = (id) => () => document.getElementById(id)?.focus();
  const up = () => document.querySelector("a[rel=up]").click();
  return { keys: { a: focus("approve-all"), r: focus("reject-all"), u: up } };
}
