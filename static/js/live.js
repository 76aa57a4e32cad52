// Keeps a page current. The socket only tells the page to refresh, so nothing is lost while it is down.

import { fetchPage, personOn, updateAll } from "./regions.js";

const PROMPTLY_MS = 200;
const AT_LEISURE_MS = 2000;
// Ages and the list of workers change without a message, so a page also refreshes this often.
const ANYWAY_MS = 15_000;
const POLL_MS = 3000;
const LONGEST_RETRY_MS = 5000;
const WORDS = { live: "Live", away: "Reconnecting…", out: "Signed out", gone: "No longer here" };
const sentForms = new WeakSet();

export function keepLive({ apply, caresAbout = () => true, hasTyping = hasTypedSettings }) {
  const { project, root } = document.querySelector("[data-project]").dataset;
  const indicator = document.getElementById("connection");
  let isShutOut = false;
  let socket;

  function show(state) {
    if (indicator.dataset.state === state) return;
    indicator.dataset.state = state;
    indicator.textContent = WORDS[state];
  }

  const refresh = throttled(async () => {
    const url = new URL(location);
    url.searchParams.set("project", project);
    const fresh = await fetchPage(url);
    if (!fresh) return; // The next try comes when the socket reconnects.
    isShutOut = fresh.isShutOut;
    if (isShutOut && hasTyping()) show(fresh.isGone ? "gone" : "out");
    else if (isShutOut) location.replace(url.pathname + url.search);
    if (!fresh.ok) return;
    if (personOn(fresh.page) !== personOn(document)) return location.replace(root);
    if (socket.readyState === WebSocket.OPEN) show("live");
    document.title = fresh.page.title;
    renewCsrfTokens(fresh.page);
    apply?.(fresh.page);
    updateAll("[data-live]:not(:has([data-typed]))", fresh.page);
  });

  function connect(retryMs) {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}${root}ws/projects/${project}/`);
    socket.onopen = () => {
      retryMs = PROMPTLY_MS;
      show("live");
      refresh(0);
    };
    socket.onmessage = ({ data }) => {
      refresh(JSON.parse(data).changed.some(caresAbout) ? PROMPTLY_MS : AT_LEISURE_MS);
    };
    socket.onclose = () => {
      if (!isShutOut) show("away");
      refresh(AT_LEISURE_MS);
      setTimeout(connect, retryMs * (0.5 + Math.random()), Math.min(retryMs * 2, LONGEST_RETRY_MS));
    };
  }

  const refreshIfSeen = () => document.hidden || refresh(PROMPTLY_MS);
  setInterval(refreshIfSeen, ANYWAY_MS);
  // `data-poll` marks what is likely to change soon without a message, as when a runner has died.
  setInterval(() => document.querySelector("[data-poll]") && refreshIfSeen(), POLL_MS);
  document.addEventListener("visibilitychange", refreshIfSeen);
  document.addEventListener("input", ({ target }) => target.form?.elements.opened?.form.setAttribute("data-typed", ""));
  document.addEventListener("submit", (event) => event.defaultPrevented || sentForms.add(event.target));
  connect(PROMPTLY_MS);
}

function hasTypedSettings() {
  return document.querySelector("[data-typed]") !== null;
}

// Signing in again in another tab changes the token, and a half-typed form must still be good.
// A form that was sent keeps its token, by which the desk knows a second click for a repeat.
function renewCsrfTokens(freshPage) {
  const selector = "[name=csrfmiddlewaretoken]";
  const { value } = freshPage.querySelector(selector);
  for (const token of document.querySelectorAll(selector)) {
    if (!sentForms.has(token.form)) token.value = value;
  }
}

/** Returns `schedule(gap)`, which runs `work` at least `gap` ms after its last run ended. Runs never overlap. */
function throttled(work) {
  let [timer, isRunning, endedAt, wantedGap] = [0, false, -Infinity, Infinity];

  function schedule(gap) {
    wantedGap = Math.min(wantedGap, gap);
    if (isRunning || wantedGap === Infinity) return;
    clearTimeout(timer);
    timer = setTimeout(run, Math.max(0, endedAt + wantedGap - performance.now()));
  }

  async function run() {
    [isRunning, wantedGap] = [true, Infinity];
    await work().catch(reportError);
    [isRunning, endedAt] = [false, performance.now()];
    schedule(Infinity);
  }

  return schedule;
}
