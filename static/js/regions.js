// Fetching a fresh copy of a page, and updating parts of the open page from it.

import { localiseTimes } from "./frame.js";

const FOCUSABLE = "a[href], button, summary";

// Leaves out what differs between two renderings of the same thing.
function comparableHtml(element) {
  const copy = element.cloneNode(true);
  copy.querySelectorAll("[name=csrfmiddlewaretoken]").forEach((token) => token.remove());
  copy.querySelectorAll("details").forEach((details) => details.removeAttribute("open"));
  return copy.innerHTML;
}

/** Gives `shown` the content of `fresh`, and keeps the focus, what was unfolded, and `data-keep` fields. */
export function update(shown, fresh) {
  if (!shown || !fresh || comparableHtml(shown) === comparableHtml(fresh)) return;
  const focused = shown.contains(document.activeElement) ? document.activeElement : null;
  const unfolded = [...shown.querySelectorAll("details")].map((details) => details.open);
  const kept = [...shown.querySelectorAll("[data-keep]")];
  shown.replaceChildren(...fresh.cloneNode(true).childNodes);
  for (const field of kept) document.getElementById(field.id)?.replaceWith(field);
  shown.querySelectorAll("details").forEach((details, index) => (details.open = unfolded[index]));
  if (focused) (focused.isConnected ? focused : twinOf(focused, shown))?.focus({ preventScroll: true });
}

function twinOf(old, within) {
  const isTwin = (other) => (old.href ? other.href === old.href : other.isEqualNode(old));
  return [...within.querySelectorAll(FOCUSABLE)].find(isTwin);
}

export function updateAll(selector, freshPage) {
  for (const shown of document.querySelectorAll(selector)) {
    update(shown, freshPage.getElementById(shown.id));
  }
}

/** A fresh copy of a page, or null if the desk cannot be reached. */
export function fetchPage(url, options = {}) {
  const headers = { "X-Desk-Refresh": "1" };
  const signal = AbortSignal.timeout(20_000);
  return fetch(url, { ...options, headers, signal, redirect: "manual" }).then(read).catch(() => null);
}

async function read(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localiseTimes(page);
  const isShutOut = response.type === "opaqueredirect" || [403, 404].includes(response.status);
  return { page, isShutOut, isGone: response.status === 404, ok: response.ok, status: response.status };
}

/** Who a page was made for. Another person may have signed in since, in another tab. */
export function personOn(page) {
  return page.querySelector("[data-person]")?.dataset.person;
}
