// Keeps a form's draft with the desk, which renders it. Any named control is part of it.

import { say } from "./frame.js";
import { update } from "./regions.js";
import { handOver, heldKeys, inTurn, keyOf, open } from "./unsaved.js";

const SAVE_MS = 250;
// If the desk does not answer a press and the page is still here, it can be pressed again.
const RESEND_MS = 3000;
const NOT_TYPED = ["csrfmiddlewaretoken", "draft", "previewed", "then"];
const TROUBLES = {
  away: "The desk cannot be reached, so nothing was sent. Your work is kept in this browser.",
  large: "This is more text than the desk takes, so nothing was saved or sent. Shorten it.",
  out: "You are signed out, so nothing was sent. Your work is kept in this browser.",
};

export function isTyped(control) {
  if (["radio", "checkbox"].includes(control.type)) return control.checked !== control.defaultChecked;
  if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((each) => each.defaultSelected));
  return "defaultValue" in control && control.value !== control.defaultValue;
}

/**
 * `fits(page)` says whether a fresh page is about just what this one shows. `checkPress(button)` is
 * called at a press, and gives a function that says, once the draft is saved, whether it may go.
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
    // Not compared with what was saved: typing may be undone, and the desk may have had it already.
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
    const reply = await handOver(key, posted);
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

  /** What was typed here just before leaving, or with no connection, is newer than this page. */
  async function restore() {
    const held = localStorage.getItem(key);
    const reply = await (held ? handOver(key, held) : open(url));
    if (!report(reply)) return false;
    if (reply.page.getElementById(form.id)) replaceWith(reply.page);
    isRestoring = form.inert = false;
    return true;
  }

  /** Takes the draft as another tab has left it, unless there is newer typing here. */
  async function adopt() {
    if (isSending || latest !== saved) return;
    const { page } = await open(url);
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
    if (latest === saved) return report(await open(url));
    while (latest !== saved) if (!(await save())) return false;
    return true;
  }

  // A post that fails takes the page with it, so one with work in it first sees that it will arrive.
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
  // A page that came from a post is then fetched anew by Back and by a reload, not posted again.
  history.replaceState(history.state, "");
  // A click may add or remove a control, which is no input.
  for (const name of ["input", "change", "click"]) document.addEventListener(name, notice);
  form.addEventListener("submit", onSubmit);
  addEventListener("online", () => inTurn(save));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  addEventListener("storage", (event) => event.key === key && event.newValue === null && inTurn(adopt));
  isRestoring = form.inert = localStorage.getItem(key) !== null;
  return { exists, follow, restored: isRestoring ? inTurn(restore) : Promise.resolve() };
}
