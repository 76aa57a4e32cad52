// Which cards have been on screen, from top to bottom, whether at once or part by part.

const STRIP_PX = 16;

/** `cards` gives them as they are now. Each has an id. */
export function trackSight(cards) {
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

  function look() {
    const whole = [...cards()].filter((card) => !seen.has(card.id) && firstUnseen(card) === null);
    for (const card of whole) seen.add(card.id);
    if (whole.length) history.replaceState({ seen: [...seen] }, "");
  }

  function unseenAmong(some) {
    look();
    return some.filter((card) => !seen.has(card.id));
  }

  function showMoreOf(card) {
    const { top, height } = card.getBoundingClientRect();
    const from = height + 2 * STRIP_PX < innerHeight ? 0 : firstUnseen(card);
    scrollBy(0, top + from - STRIP_PX);
  }

  addEventListener("scroll", look, { passive: true });
  document.addEventListener("visibilitychange", look);
  look();
  return { unseenAmong, showMoreOf };
}
