// Choosing several requests in the inbox, and the page that decides them together.

import { keepDraft } from "./draft.js";
import { say } from "./frame.js";
import { trackSight } from "./sight.js";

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

export function enhanceBulk() {
  const form = document.getElementById("together");
  if (!form?.elements.draft) return null;
  const button = (verb) => document.getElementById(`${verb}-all`);
  const ticked = () => [...form.querySelectorAll(".item:has([name=item]:checked)")];
  const offered = (page) => [...page.querySelectorAll("[name=item]")].map((box) => box.value).join();
  const sight = trackSight(() => form.querySelectorAll(".item"));

  function showCount() {
    const { length } = ticked();
    const requests = `${length} request${length === 1 ? "" : "s"}`;
    button("approve")?.replaceChildren(`Approve ${requests}`);
    button("reject")?.replaceChildren(`Reject ${requests}`);
  }

  /** Whether all that is ticked has been on screen. If not, shows more of it. */
  function showTicked() {
    const unseen = sight.unseenAmong(ticked());
    if (!unseen.length) return true;
    sight.showMoreOf(unseen[0]);
    const { length } = sight.unseenAmong(ticked());
    say(length ? `${length} more to read. Press a to go on, or scroll.` : "That is all of them. Now you can approve.");
    return false;
  }

  // Before the draft's own listener, and for any way to press: Tab and End also pass requests by.
  form.addEventListener("submit", (event) => {
    if (event.submitter !== button("approve") || showTicked()) return;
    event.preventDefault();
    event.submitter.blur(); // Or a held Enter would page to the end and approve.
  });
  const fits = (page) => offered(page) === offered(document);
  const draft = keepDraft(form, { onChanged: showCount, onReplaced: showCount, fits });
  showCount();

  // A key only moves to a button, so that one slip cannot decide fifty requests.
  const keys = {
    a: ({ repeat }) => !repeat && showTicked() && button("approve").focus(),
    r: () => button("reject").focus(),
    u: () => document.querySelector("a[rel=up]").click(),
  };
  return { keys, apply: draft.follow, hasTyping: draft.exists };
}
