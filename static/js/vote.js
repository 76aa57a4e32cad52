// The vote form: voting from the keyboard, showing what the form would send, and lists that grow.

import { isTyped, keepDraft } from "./drafts.js";
import { say } from "./frame.js";
import { TEXT_ENTRY } from "./shortcuts.js";
import { updateAll } from "./regions.js";

// A key votes only after the keyboard has been quiet this long. So a key that is held down or struck
// twice cannot vote on the request that loads next.
const QUIET_MS = 700;
const NAMING = ["id", "name", "for", "aria-describedby", "aria-labelledby", "value", "data-rows", "data-new"];
const CONTROLS = "input, textarea, select";
const MOST_NEW_ROWS = 200;

const state = { isOutdated: false, wasDrafted: false, quietTimer: 0 };
let form;

// Looked up each time, because a draft from elsewhere replaces all that is in the form.
const send = () => document.getElementById("send");
const reject = () => document.getElementById("reject");
const modes = () => [...form.querySelectorAll(".modes :checked")].map((radio) => radio.value);
const isPlainApproval = () => modes().every((mode) => mode === "approve");
const isRejecting = () => reject().classList.contains("intended");
// The desk's reply to a save may come after the request has closed, and the form has gone.
const isSameRevision = (page) => form !== null && page.querySelector("#vote-form [name=digest]")?.value === form.elements.digest.value;

/** Whether the form itself holds work. The comment box does not count, since it outlasts the form. */
function hasTyping() {
  return state.wasDrafted || [...form.querySelectorAll("textarea, input, select")].some(isTyped);
}

/** Starts the quiet period again, and returns whether the keyboard had been quiet until now. */
function restartQuiet() {
  if (!form) return false;
  const { dataset } = form; // The request may have closed, and the form gone, when the time is up.
  const wasArmed = "armed" in dataset;
  delete dataset.armed;
  clearTimeout(state.quietTimer);
  if (!document.hidden) state.quietTimer = setTimeout(() => (dataset.armed = ""), QUIET_MS);
  return wasArmed;
}

/** Whether all of the question is on screen. If not, shows more of it. */
function showQuestion() {
  const title = document.getElementById("title");
  const { top } = title.getBoundingClientRect();
  const { bottom } = document.getElementById("question").getBoundingClientRect();
  if (top >= 0 && bottom <= innerHeight) return true;
  if (bottom - top < innerHeight - 16) {
    title.scrollIntoView();
    say("Now all of it is on screen. Press the key again to send.");
  } else if (bottom > innerHeight) {
    scrollBy(0, innerHeight * 0.8);
    say("There is more to read. Press the key again to go on.");
  } else {
    send().focus();
    form.dataset.byKeyboard = "";
    const isFolded = document.querySelector("#question .fold");
    say(`${isFolded ? "“Read on” leads to the rest." : "That was all of it."} Press Enter to send.`);
  }
  return false;
}

function decideByKey(event, button) {
  const wasQuiet = restartQuiet();
  if (event.repeat) return;
  if (!wasQuiet) return say("That was too soon to be sure. Pause, and press it again.");
  if (state.isOutdated) return say("This request has changed since you opened it.");
  if (button === send() && !showQuestion()) return;
  form.dataset.byKeyboard = "";
  form.requestSubmit(button);
}

function intend({ rejecting }) {
  reject().classList.toggle("intended", rejecting);
  const verb = rejecting ? "rejects" : isPlainApproval() ? "" : "sends";
  document.getElementById("chord").textContent = verb && `Ctrl+Enter ${verb}`;
}

function approve(event) {
  if (send() && isPlainApproval()) decideByKey(event, send());
  else say(send() ? "Ctrl+Enter sends what you have chosen." : "This request can only be rejected.");
}

/** Among options the focus goes to the chosen one, since the arrow keys move on from the focus. */
function focusField(field) {
  const options = field?.closest("[role=radiogroup]");
  (options?.querySelector(":checked") ?? options?.querySelector("input") ?? field)?.focus();
}

function edit() {
  const item = document.activeElement.closest("[data-item]") ?? form;
  const mode = item.querySelector(".modes :is([value=edit], [value=respond])");
  if (!mode) {
    restartQuiet();
    return say("This request cannot be edited.");
  }
  mode.click();
  intend({ rejecting: false });
  const panel = mode.closest("[data-item]").querySelector(`.when-${mode.value}`);
  const field = panel.querySelector("textarea, input");
  focusField(field);
  if (field?.type === "text") field.select();
}

function startRejecting() {
  intend({ rejecting: true });
  reject().scrollIntoView({ block: "nearest" });
  form.elements.comment.focus();
}

function onKey(event) {
  if (!form) return;
  // Someone who types with no field in focus would sooner or later press `a`, so other keys disarm the form.
  if (/^[^aer ]$/.test(event.key) && !event.target.matches(TEXT_ENTRY)) restartQuiet();
  if (event.key === "Escape") intend({ rejecting: false });
  if (event.target.form && !form.contains(event.target)) return;
  if (event.key !== "Enter" || document.querySelector("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey) {
    event.preventDefault();
    if (isRejecting()) decideByKey(event, reject());
    else if (send() && !isPlainApproval()) decideByKey(event, send());
    else say("Press Esc, and then a to approve or r to reject.");
  } else if (event.target.matches("#vote-form input")) {
    event.preventDefault();
  }
}

function onInput({ target }) {
  if (target.closest(".modes")) intend({ rejecting: false });
}

// Until the desk has read the fields again, the button must not name what they held before.
function onChanged(target) {
  if (!target.closest("[data-item], [data-grant]") || target.closest(".when-reject")) return;
  for (const label of form.querySelectorAll("[data-until-previewed]")) {
    label.textContent = label.dataset.untilPreviewed;
  }
  form.elements.previewed.value = "";
}

function showPreview(page) {
  if (!isSameRevision(page)) return;
  updateAll("[data-changes], .about .error, [data-until-previewed]", page);
  form.elements.previewed.value = page.getElementById("vote-form").elements.previewed.value;
}

/** An edit whose diff arrived only after the press is shown, and waits for another press. */
function checkPress(button) {
  const shown = form.elements.previewed.value;
  return () => {
    const { value } = form.elements.previewed;
    if (button !== send() || !value || value === shown) return true;
    form.querySelector("[data-changes]:has(*)")?.scrollIntoView({ block: "nearest" });
    say(`Check the change. Press again to send: ${send().innerText}.`);
    return false;
  };
}

function onReplaced() {
  state.wasDrafted = form.elements.draft.value !== "";
  restartQuiet();
  intend({ rejecting: false });
}

// With a stale digest the desk decides nothing, and shows the new version with the typing kept.
function markOutdated({ canStillPost }) {
  state.isOutdated = true;
  for (const button of form.querySelectorAll("button")) button.disabled = !canStillPost;
}

export function enhanceVoteForm() {
  form = document.getElementById("vote-form");
  if (!form) return null;
  const draft = keepDraft(form, { onChanged, onSaved: showPreview, onReplaced, checkPress, fits: isSameRevision });
  form.addEventListener("input", onInput);
  form.addEventListener("pointerdown", () => delete form.dataset.byKeyboard);
  form.addEventListener("formdata", ({ formData }) => {
    if ("byKeyboard" in form.dataset) formData.set("then", "next");
  });
  document.addEventListener("keydown", onKey);
  document.addEventListener("visibilitychange", restartQuiet);
  onReplaced();
  // Only a refused vote moves the focus. In a draft that was just opened, the shortcut `j` would be typed
  // into the field.
  if (document.getElementById("refused")) focusField(form.querySelector("[aria-invalid]"));
  const { hash } = location;
  if (hash.startsWith("#to-")) history.replaceState(history.state, "", location.pathname + location.search);
  draft.restored.then(() => {
    if (hash === "#to-edit") edit();
    if (hash === "#to-reject") startRejecting();
  });
  return { keys: { a: approve, e: edit, r: startRejecting }, draft, hasTyping, markOutdated };
}

const newRowsOf = (list) => [...list.querySelectorAll(":scope > [data-new]")];

function blankCopy(row) {
  const copy = row.cloneNode(true);
  for (const list of copy.querySelectorAll("[data-rows]")) newRowsOf(list).slice(1).forEach((extra) => extra.remove());
  for (const error of copy.querySelectorAll("[data-error]")) error.replaceChildren();
  for (const control of copy.querySelectorAll(CONTROLS)) {
    control.removeAttribute("aria-invalid");
    control.querySelector("[selected]")?.removeAttribute("selected");
    if (!control.matches("select")) control.defaultValue = "";
    control.value = "";
  }
  return copy;
}

function addRow(list) {
  const rows = newRowsOf(list);
  const [last, count] = [rows.at(-1), rows.length];
  if (count >= MOST_NEW_ROWS) return false;
  const row = blankCopy(last);
  const [name, label] = [(n) => `${list.dataset.rows}-new${n}`, (n) => `${list.dataset.label}, new row ${n}`];
  for (const element of [row, ...row.querySelectorAll("*")]) {
    for (const attribute of NAMING.filter((each) => element.hasAttribute(each))) {
      element.setAttribute(attribute, element.getAttribute(attribute).replace(name(count), name(count + 1)));
    }
    if (element.dataset.label) element.dataset.label = element.dataset.label.replace(label(count), () => label(count + 1));
  }
  for (const context of row.querySelectorAll(".visually-hidden[data-numbered]")) {
    context.textContent = context.textContent.replace(label(count), () => label(count + 1));
  }
  row.querySelector("[data-numbered]:not(.visually-hidden)").textContent = `new row ${count + 1}`;
  last.after(row);
  return true;
}

/** Makes sure that a blank row follows each new row that holds the named field. */
function growPast(form, name) {
  for (const { 1: number, index } of name.matchAll(/-new(\d+)(?=-)/g)) {
    const list = form.querySelector(`[data-rows="${CSS.escape(name.slice(0, index))}"]`);
    while (list && newRowsOf(list).length <= Number(number) && addRow(list));
  }
}

/** Lists grow as they are filled in. Without a script, a button asks the desk for another row. */
export function enhanceFields() {
  // The form may come later than the page, as when its request is placed in a queue.
  document.addEventListener("input", ({ target }) => {
    const form = target.closest("#vote-form");
    if (!form) return;
    if (target.value && target.name) growPast(form, target.name);
    // A browser will not send a form with half a date in it, even where that is out of sight.
    if (target.closest(".modes")) {
      for (const field of form.querySelectorAll(".moment :invalid")) {
        if (!field.offsetParent) field.value = field.defaultValue;
      }
    }
  });
}
