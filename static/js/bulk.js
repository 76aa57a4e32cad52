// The page that decides several requests together. It approves only what has been on screen.

import { keepDraft } from "./drafts.js";
import { say } from "./frame.js";

// A card is tracked in strips of this height, since it may be taller than the window.
const STRIP_PX = 16;

/** Tracks which cards have been on screen, at once or part by part. `cards()` gives the current ones. */
function trackSeenCards(cards) {
  // Kept with this entry of the history, so that Back and a reload ask for no second reading.
  const seen = new Set(history.state?.seen);
  const strips = new Map();

  /** The offset of the first strip that has not been on screen, if there is one. */
  function firstUnseen(card) {
    const { top, height } = card.getBoundingClientRect();
    const known = strips.get(card.id) ?? strips.set(card.id, new Set()).get(card.id);
    const first = Math.max(0, Math.ceil((-top - 1) / STRIP_PX)) * STRIP_PX;
    for (let at = first; !document.hidden && at < height; at += STRIP_PX) {
      if (top + Math.min(at + STRIP_PX, height) > innerHeight + 1) break;
      known.add(at);
    }
    let at = 0;
    while (known.has(at)) at += STRIP_PX;
    return at < height ? at : null;
  }

  function noteSeen() {
    const whole = [...cards()].filter((card) => !seen.has(card.id) && firstUnseen(card) === null);
    for (const card of whole) seen.add(card.id);
    if (whole.length) history.replaceState({ seen: [...seen] }, "");
  }

  function unseenAmong(some) {
    noteSeen();
    return some.filter((card) => !seen.has(card.id));
  }

  function showMoreOf(card) {
    const { top, height } = card.getBoundingClientRect();
    const from = height + 2 * STRIP_PX < innerHeight ? 0 : firstUnseen(card);
    scrollBy(0, top + from - STRIP_PX);
  }

  addEventListener("scroll", noteSeen, { passive: true });
  document.addEventListener("visibilitychange", noteSeen);
  noteSeen();
  return { unseenAmong, showMoreOf };
}

export function enhanceBulk() {
  const form = document.getElementById("together");
  if (!form?.elements.draft) return null;
  const button = (verb) => document.getElementById(`${verb}-all`);
  const ticked = () => [...form.querySelectorAll(".item:has([name=item]:checked)")];
  const offered = (page) => [...page.querySelectorAll("[name=item]")].map((box) => box.value).join();
  const cards = trackSeenCards(() => form.querySelectorAll(".item"));

  function showCount() {
    const { length } = ticked();
    const requests = `${length} request${length === 1 ? "" : "s"}`;
    button("approve")?.replaceChildren(`Approve ${requests}`);
    button("reject")?.replaceChildren(`Reject ${requests}`);
  }

  /** Whether all that is ticked has been on screen. If not, shows more of it. */
  function showTicked() {
    const unseen = cards.unseenAmong(ticked());
    if (!unseen.length) return true;
    cards.showMoreOf(unseen[0]);
    const { length } = cards.unseenAmong(ticked());
    say(length ? `${length} more to read. Press a to go on, or scroll.` : "That is all of them. Now you can approve.");
    return false;
  }

  // This runs before the draft's own listener, and for every way to press the button, because Tab and End
  // also skip past requests.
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
