// Drafts. The desk stores and renders a form's draft, and every named control is part of it. The browser
// holds only what the desk does not have yet, in localStorage, and for one person.

import { say } from "./frame.js";
import { fetchPage, personOn, update } from "./regions.js";

const SAVE_MS = 250;
// If the desk does not answer a press and the page is still here, it can be pressed again.
const RESEND_MS = 3000;
const NOT_TYPED = ["csrfmiddlewaretoken", "draft", "previewed", "then"];
const { person, root } = document.querySelector("[data-person]").dataset;
const HOLDER = `desk.drafter ${root}`;
const PREFIX = `desk.draft ${root} `;
const TOKEN = "csrfmiddlewaretoken";
const TROUBLES = {
  away: "The desk cannot be reached, so nothing was sent. Your work is kept in this browser.",
  large: "This is more text than the desk takes, so nothing was saved or sent. Shorten it.",
  out: "You are signed out, so nothing was sent. Your work is kept in this browser.",
};

const keyOf = (form) => PREFIX + form.dataset.draft;
const heldKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
let queue = Promise.resolve();

/** Runs one exchange with the desk at a time, so that an older draft never arrives after a newer one. */
function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(reportError);
  return done;
}

/** Fetches a page. If there is no usable reply, `trouble` says why: `away` or `out`. */
async function load(url) {
  const reply = await fetchPage(url);
  if (!reply || reply.status >= 500) return { trouble: "away" };
  if (reply.isShutOut && !reply.status) return { trouble: "out" };
  if (!reply.ok) return reply;
  if (personOn(reply.page) !== person) return { trouble: "out" };
  // Signing in again changes the CSRF token.
  const { value } = reply.page.querySelector(`[name=${TOKEN}]`);
  for (const token of document.querySelectorAll(`[name=${TOKEN}]`)) token.value = value;
  return reply;
}

/** Posts a held draft, and forgets it once the desk has replied. Returns what `load` does, or the trouble `large`. */
async function upload(key, held) {
  let reply = await post(held);
  if (reply?.status === 403) {
    const { trouble } = await load(root);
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

/** Runs on every page. It uploads the drafts that other pages left held, and forgets another person's. */
export function syncHeldDrafts() {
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
    inTurn(() => localStorage.getItem(key) && upload(key, localStorage.getItem(key)));
  }
}

export function isTyped(control) {
  if (["radio", "checkbox"].includes(control.type)) return control.checked !== control.defaultChecked;
  if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((each) => each.defaultSelected));
  return "defaultValue" in control && control.value !== control.defaultValue;
}

/**
 * Saves the form as it is typed in. `fits(page)` says whether a fresh page shows the same requests and
 * revisions as this page. `checkPress(button)` is called when a button is pressed. It returns a function
 * that says, once the draft is saved, whether the form may be sent.
 */
export function keepDraft(form, { fits, onChanged, onReplaced, onSaved, checkPress }) {
  const key = keyOf(form);
  const versionOn = (page) => page.getElementById(form.id)?.elements.draft?.value;
  const url = form.action;
  let [saved, latest] = ["", ""];
  let [timer, isSending, isPassing, isRestoring] = [0, false, false, false];

  function snapshot() {
    const fields = new URLSearchParams(new FormData(form));
    for (const name of NOT_TYPED) fields.delete(name);
    fields.set("draft", "");
    return JSON.stringify({ url, fields: fields.toString() });
  }

  const exists = () => isRestoring || latest !== saved || Boolean(versionOn(document));

  function notice({ target }) {
    if (isRestoring || !form.isConnected || snapshot() === latest) return;
    // The form counts as unsaved even if it matches the last save. Typing may have been undone after the desk
    // received it.
    [saved, latest] = [null, snapshot()];
    onChanged(target);
    clearTimeout(timer);
    timer = setTimeout(inTurn, SAVE_MS, save);
    localStorage.setItem(key, latest);
  }

  function report({ trouble }) {
    const region = document.getElementById("unsent");
    if (!region || region.dataset.trouble === trouble) return !trouble;
    region.replaceChildren(...(trouble ? [`${TROUBLES[trouble]} `] : []));
    if (trouble) region.dataset.trouble = trouble;
    else delete region.dataset.trouble;
    if (trouble === "out") {
      region.append(Object.assign(document.createElement("a"), { textContent: "Sign in again", href: url }));
    }
    return !trouble;
  }

  /** Whether the desk has all that the form holds. */
  async function save() {
    if (isRestoring) return restore();
    if (saved === latest) return true;
    const posted = latest;
    const reply = await upload(key, posted);
    if (!report(reply)) return false;
    if (posted === latest) saved = posted;
    if (versionOn(reply.page) !== undefined) {
      update(document.getElementById("draft-state"), reply.page.getElementById("draft-state"));
    }
    if (posted === latest) onSaved?.(reply.page);
    return true;
  }

  function replaceWith(page) {
    form.replaceChildren(...page.getElementById(form.id).cloneNode(true).childNodes);
    for (const field of document.querySelectorAll(`textarea[form=${form.id}]`)) {
      field.value = page.getElementById(field.id).value;
      if (field.value) field.closest("details").open = true;
    }
    saved = latest = snapshot();
    onReplaced();
  }

  /** Restores a held draft, typed just before leaving or while offline. It is newer than this page. */
  async function restore() {
    const held = localStorage.getItem(key);
    const reply = await (held ? upload(key, held) : load(url));
    if (!report(reply)) return false;
    if (reply.page.getElementById(form.id)) replaceWith(reply.page);
    isRestoring = form.inert = false;
    return true;
  }

  /** Takes the draft as another tab has left it, unless there is newer typing here. */
  async function adopt() {
    if (isSending || latest !== saved) return;
    const { page } = await load(url);
    if (!page || isSending || latest !== saved || !fits(page) || versionOn(page) === versionOn(document)) return;
    replaceWith(page);
    say("Your draft was changed in another tab. This is how it stands.");
  }

  function follow(page) {
    if (isRestoring || latest !== saved) return inTurn(save);
    report({});
    if (fits(page) && versionOn(page) !== versionOn(document)) inTurn(adopt);
  }

  async function isReady() {
    if (latest === saved) return report(await load(url));
    while (latest !== saved) if (!(await save())) return false;
    return true;
  }

  // A failed post would replace the page with an error. So a form that holds work first checks that the desk
  // can be reached.
  async function onSubmit(event) {
    const { submitter } = event;
    if (event.defaultPrevented || isPassing || submitter?.formMethod === "dialog") return;
    if (isSending || isRestoring) return event.preventDefault();
    notice(event);
    isSending = true;
    const isLive = navigator.onLine && document.getElementById("connection").dataset.state === "live";
    if (exists() || heldKeys().length || !isLive) {
      event.preventDefault();
      const mayGo = checkPress?.(submitter) ?? (() => true);
      if (!(await inTurn(isReady)) || !mayGo() || submitter?.form === null) return (isSending = false);
      isPassing = true;
      form.requestSubmit(submitter);
      isPassing = false;
    }
    setTimeout(() => (isSending = false), RESEND_MS);
  }

  // The desk renders the draft, so the browser must not keep values of its own to put over it.
  form.setAttribute("autocomplete", "off");
  saved = latest = snapshot();
  // On a slow line, someone can type before this script has arrived.
  if ([...form.elements].some(isTyped)) {
    saved = null;
    inTurn(save);
  }
  // After this, Back and a reload fetch a page that came from a post, and do not post it again.
  history.replaceState(history.state, "");
  // A click may add or remove a control without firing an input event.
  for (const name of ["input", "change", "click"]) document.addEventListener(name, notice);
  form.addEventListener("submit", onSubmit);
  addEventListener("online", () => inTurn(save));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  addEventListener("storage", (event) => event.key === key && event.newValue === null && inTurn(adopt));
  isRestoring = form.inert = localStorage.getItem(key) !== null;
  return { exists, follow, restored: isRestoring ? inTurn(restore) : Promise.resolve() };
}
