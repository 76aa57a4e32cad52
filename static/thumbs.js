// <desk-thumbs token="…">: thumbs up or down on one artifact, for any site's pages.
// It writes no markup and no style element, so it runs under a strict CSP and Trusted Types.

const WORDS = {
  question: "Was this helpful?",
  up: "Helpful",
  down: "Not helpful",
  why: "What went wrong? (optional)",
  send: "Send",
  thanks: "Thanks for your feedback.",
  explained: "Thanks for telling us why.",
  failed: "Your feedback was not saved. Please try again.",
  expired: "This button has expired. Reload the page to give feedback.",
  closed: "Your feedback can no longer be changed.",
  refused: "Feedback cannot be sent from this page.",
};
const LONGEST_REASON = 500;
const PATIENCE_MS = 15000;
const SVG = "http://www.w3.org/2000/svg";
const THUMB = "M2.5 9.5h3v8h-3zM8 9.2l2.7-6.7c1.5 0 2.3 1.1 2 2.6L12.2 8H16c1.1 0 1.9 1 1.6 2.1L16.2 16c-.2.9-1 1.5-1.9 1.5H8z";

// Every colour is the page's own text colour, so it suits light, dark and forced colours alike.
const styles = new CSSStyleSheet();
styles.replaceSync(`
  :host { display: block; }
  :host([hidden]), [hidden] { display: none !important; }
  div, form { display: flex; flex-wrap: wrap; align-items: center; gap: .375em; }
  form { margin-top: .5em; max-width: 28em; }
  label { flex-basis: 100%; }
  label, span { font-size: .875em; }
  span { margin-inline-start: .25em; }
  button, input {
    box-sizing: border-box; min-height: max(2.25em, 24px); padding: 0 .75em; border-radius: .5em;
    border: 1px solid color-mix(in srgb, currentColor 55%, transparent);
    font: inherit; color: inherit; background: none;
  }
  input { flex: 1; min-width: 0; }
  button { display: inline-grid; place-items: center; cursor: pointer; }
  button[aria-pressed] { min-width: max(2.25em, 24px); padding: 0; border-color: transparent; }
  button:hover, [aria-pressed="true"] { background: color-mix(in srgb, currentColor 10%, transparent); }
  :focus-visible { outline: 2px solid; outline-offset: 1px; }
  [aria-busy="true"] button { cursor: progress; }
  svg { width: 1.25em; fill: none; stroke: currentColor; stroke-width: 1.4; stroke-linejoin: round; }
  [aria-pressed="true"] svg { fill: currentColor; }
  [value="down"] svg { rotate: 180deg; }
`);

function make(tag, attributes, ...children) {
  const isSvg = tag === "svg" || tag === "path";
  const element = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Resolves to null if the vote was saved, or else to the key in `WORDS` that says why not.
async function post(url, token, body) {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      credentials: "omit",
      referrerPolicy: "no-referrer",
      keepalive: true,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const reply = await response.json();
    if (response.ok) return reply.vote === body.vote ? null : "failed";
    console.warn(`desk-thumbs: ${reply.detail}`);
    if (reply.type.endsWith(":token-expired")) return "expired";
    if (reply.type.endsWith(":vote-closed")) return "closed";
    return response.status === 401 || response.status === 403 ? "refused" : "failed";
  } catch {
    return "failed";
  }
}

class DeskThumbs extends HTMLElement {
  static observedAttributes = ["token", "vote", ...Object.keys(WORDS).map((name) => `text-${name}`)];

  #thumbs = ["up", "down"].map((value) => {
    const icon = make("svg", { viewBox: "0 0 20 20", "aria-hidden": true }, make("path", { d: THUMB }));
    return make("button", { type: "button", part: "thumb", value }, icon);
  });
  #group = make("div", { role: "group" }, ...this.#thumbs);
  #status = make("span", { role: "status", part: "status" });
  #label = make("label", { for: "reason" });
  #reason = make("input", { id: "reason", part: "reason", maxlength: LONGEST_REASON, autocomplete: "off" });
  #send = make("button", { part: "send" });
  #form = make("form", { hidden: "" }, this.#label, this.#reason, this.#send);
  // Votes go one at a time, so that the last one pressed is the one that stands.
  #pending = Promise.resolve();

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [styles];
    root.append(make("div", {}, this.#group, this.#status), this.#form);
    for (const thumb of this.#thumbs) {
      thumb.addEventListener("click", () => this.#queue({ vote: thumb.value }));
    }
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#queue({ vote: "down", reason: this.#reason.value.trim() });
    });
    this.#writeLabels();
    this.#show(null);
  }

  attributeChangedCallback(name, before, now) {
    if (before === now) return;
    if (name.startsWith("text-")) return this.#writeLabels();
    this.#show(this.getAttribute("vote"));
    if (name === "token") {
      // A new token may be for another artifact, so the last artifact's reason and status are cleared.
      this.#form.hidden = true;
      this.#status.textContent = this.#reason.value = "";
    }
  }

  #words(name) {
    return this.getAttribute(`text-${name}`) ?? WORDS[name];
  }

  #writeLabels() {
    this.#group.setAttribute("aria-label", this.#words("question"));
    for (const thumb of this.#thumbs) {
      thumb.setAttribute("aria-label", (thumb.title = this.#words(thumb.value)));
    }
    this.#label.textContent = this.#words("why");
    this.#send.textContent = this.#words("send");
  }

  #show(vote) {
    for (const thumb of this.#thumbs) thumb.setAttribute("aria-pressed", thumb.value === vote);
  }

  #queue(body) {
    const token = this.getAttribute("token") ?? "";
    this.#pending = this.#pending.then(() => this.#cast(token, body));
  }

  async #cast(token, body) {
    const desk = this.getAttribute("desk")?.replace(/\/*$/, "/") ?? new URL("..", import.meta.url);
    // Emptied first, or a screen reader would not say the same words twice.
    this.#status.textContent = "";
    this.#group.setAttribute("aria-busy", true);
    const cause = await post(`${desk}api/v1/votes`, token, body);
    this.#group.removeAttribute("aria-busy");
    if (token !== (this.getAttribute("token") ?? "")) return;
    this.#status.textContent = this.#words(cause ?? (body.reason ? "explained" : "thanks"));
    if (!cause) this.#settle(body);
    const [type, detail] = cause ? ["desk-error", { ...body, cause }] : ["desk-vote", body];
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }

  #settle({ vote, reason }) {
    this.#show(vote);
    const asks = vote === "down" && reason === undefined && this.hasAttribute("ask-why");
    if (!asks && this.#form.contains(this.shadowRoot.activeElement)) this.#thumbs[1].focus();
    this.#form.hidden = !asks;
  }
}

if (!customElements.get("desk-thumbs")) customElements.define("desk-thumbs", DeskThumbs);
