// Deciding from the keyboard, and the preview of an edit.

import { say } from "./frame.js";
import { TEXT_ENTRY } from "./keys.js";
import { fetchPage, updateAll } from "./regions.js";

// A key decides only after this long with no such key pressed, so that one that is held down or
// struck twice cannot reach the request that loads next.
const QUIET_MS = 700;
const PREVIEW_MS = 250;

const form = document.getElementById("ballot");
const send = document.getElementById("send");
const reject = document.getElementById("reject");
const state = { isOvertaken: false, isSent: false, quietTimer: 0, previewTimer: 0, previews: 0 };

const modes = () => [...form.querySelectorAll(".modes :checked")].map((radio) => radio.value);
const isPlainApproval = () => modes().every((mode) => mode === "approve");
const isRejecting = () => reject.classList.contains("intended");

function hasTyping() {
  const fields = [...form.querySelectorAll("textarea, input[type=text]")];
  return "typed" in form.dataset || fields.some((field) => field.value !== field.defaultValue);
}

/** Whether it had been quiet. */
function restartQuiet() {
  const wasArmed = "armed" in form.dataset;
  delete form.dataset.armed;
  clearTimeout(state.quietTimer);
  if (!document.hidden) state.quietTimer = setTimeout(() => (form.dataset.armed = ""), QUIET_MS);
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
    send.focus();
    form.dataset.byKeyboard = "";
    say("That was all of it. Press Enter to send.");
  }
  return false;
}

function decideByKey(event, button) {
  const wasQuiet = restartQuiet();
  if (event.repeat || state.isSent || !form.isConnected) return;
  if (!wasQuiet) return say("That was too soon to be sure. Pause, and press it again.");
  if (state.isOvertaken) return say("This request has changed since you opened it.");
  if (button === send && !showQuestion()) return;
  form.dataset.byKeyboard = "";
  form.requestSubmit(button);
}

function intend({ rejecting }) {
  reject.classList.toggle("intended", rejecting);
  const verb = rejecting ? "rejects" : isPlainApproval() ? "" : "sends";
  document.getElementById("chord").textContent = verb && `Ctrl+Enter ${verb}`;
}

function approve(event) {
  if (send && isPlainApproval()) decideByKey(event, send);
  else say(send ? "Ctrl+Enter sends what you have chosen." : "This request can only be rejected.");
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
  reject.scrollIntoView({ block: "nearest" });
  form.elements.comment.focus();
}

function onKey(event) {
  // Words typed while no field has the focus hold an `a` sooner or later.
  if (/^[^aer ]$/.test(event.key) && !event.target.matches(TEXT_ENTRY)) restartQuiet();
  if (event.key === "Escape") intend({ rejecting: false });
  if (event.target.form && event.target.form !== form) return;
  if (event.key !== "Enter" || document.querySelector("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey) {
    event.preventDefault();
    if (isRejecting()) decideByKey(event, reject);
    else if (send && !isPlainApproval()) decideByKey(event, send);
    else say("Press Esc, and then a to approve or r to reject.");
  } else if (event.target.matches("#ballot input")) {
    event.preventDefault();
  }
}

function onSubmit(event) {
  if (state.isSent) return event.preventDefault();
  state.isSent = true;
  // If the desk does not answer and the page is still here, it can be sent again.
  setTimeout(() => (state.isSent = false), 3000);
}

async function preview() {
  const [body, turn] = [new URLSearchParams(new FormData(form)), ++state.previews];
  body.set("decision", "preview");
  const fresh = await fetchPage(form.action, { method: "POST", body });
  if (fresh && turn === state.previews && !state.isOvertaken) {
    updateAll("[data-changes], .about .error", fresh.page);
  }
}

function onInput({ target }) {
  if (target.closest(".modes")) intend({ rejecting: false });
  clearTimeout(state.previewTimer);
  if (target.closest(".when-edit")) state.previewTimer = setTimeout(preview, PREVIEW_MS);
}

// With a stale digest the desk decides nothing, and shows the new version with the typing kept.
function overtake({ canStillPost }) {
  state.isOvertaken = true;
  for (const button of form.querySelectorAll("button")) button.disabled = !canStillPost;
}

export function enhanceBallot() {
  if (!form) return null;
  form.addEventListener("input", onInput);
  form.addEventListener("submit", onSubmit);
  form.addEventListener("pointerdown", () => delete form.dataset.byKeyboard);
  form.addEventListener("formdata", ({ formData }) => {
    if ("byKeyboard" in form.dataset) formData.set("then", "next");
  });
  document.addEventListener("keydown", onKey);
  document.addEventListener("visibilitychange", restartQuiet);
  restartQuiet();
  intend({ rejecting: false });
  focusField(form.querySelector("[aria-invalid]"));
  if (location.hash === "#to-edit") edit();
  if (location.hash === "#to-reject") startRejecting();
  const isShown = () => form.isConnected;
  const whileShown = (action) => (event) => isShown() && action(event);
  const keys = { a: whileShown(approve), e: whileShown(edit), r: whileShown(startRejecting) };
  return { keys, hasTyping, isShown, overtake };
}
