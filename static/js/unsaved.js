// The desk keeps drafts. The browser holds only what the desk does not have yet, and for one person.

import { fetchPage, personOn } from "./regions.js";

const { person, root } = document.querySelector("[data-person]").dataset;
const HOLDER = `desk.drafter ${root}`;
const PREFIX = `desk.draft ${root} `;
const TOKEN = "csrfmiddlewaretoken";

export const keyOf = (form) => PREFIX + form.dataset.draft;
export const heldKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
let queue = Promise.resolve();

/** One exchange with the desk at a time, so that an older draft never lands after a newer one. */
export function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(reportError);
  return done;
}

/** The desk's reply or, as `trouble`, why there is none: `away` or `out`. */
export async function open(url) {
  const reply = await fetchPage(url);
  if (!reply || reply.status >= 500) return { trouble: "away" };
  if (reply.isShutOut && !reply.status) return { trouble: "out" };
  if (!reply.ok) return reply;
  if (personOn(reply.page) !== person) return { trouble: "out" };
  // Signing in again has changed it.
  const { value } = reply.page.querySelector(`[name=${TOKEN}]`);
  for (const token of document.querySelectorAll(`[name=${TOKEN}]`)) token.value = value;
  return reply;
}

/** Posts a held draft, and lets go of it once the desk has had its say. It replies as `open` does, or with `large`. */
export async function handOver(key, held) {
  let reply = await post(held);
  if (reply?.status === 403) {
    const { trouble } = await open(root);
    if (trouble) return { trouble };
    reply = await post(held);
  }
  if (!reply || reply.status >= 500 || reply.status === 429) return { trouble: "away" };
  if (!reply.status) return { trouble: "out" };
  if (localStorage.getItem(key) === held) localStorage.removeItem(key);
  return reply.status === 413 ? { trouble: "large" } : reply;
}

function post(held) {
  const { url, fields } = JSON.parse(held);
  const body = new URLSearchParams(fields);
  body.set("decision", "preview");
  body.set(TOKEN, document.querySelector(`[name=${TOKEN}]`).value);
  return fetchPage(url, { method: "POST", body });
}

function forgetAll() {
  for (const key of [HOLDER, ...heldKeys()]) localStorage.removeItem(key);
}

/** On every page: hands over what other pages left behind, and forgets what is not this person's. */
export function tendUnsaved() {
  if (localStorage.getItem(HOLDER) !== person) {
    forgetAll();
    localStorage.setItem(HOLDER, person);
  }
  document.getElementById("sign-out").addEventListener("submit", forgetAll);
  const form = document.querySelector("form[data-draft]");
  addEventListener("storage", ({ key, newValue }) => {
    if (key === HOLDER && newValue !== person && document.querySelector("form[data-draft]")) location.replace(root);
  });
  for (const key of heldKeys().filter((each) => !form || each !== keyOf(form))) {
    inTurn(() => localStorage.getItem(key) && handOver(key, localStorage.getItem(key)));
  }
}
