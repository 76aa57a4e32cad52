// The request page. The question and its digest are never replaced while it can be decided.

import { enhanceBallot } from "./ballot.js";
import { say } from "./frame.js";
import { update } from "./regions.js";

const review = document.getElementById("review");

function follow(relation) {
  const link = review.querySelector(`a[rel=${relation}]`);
  if (link) link.click();
  else say(`This is the ${relation === "next" ? "last" : "first"} request in the list.`);
}

function warn(text, linkText) {
  const notice = document.getElementById("overtaken");
  if (notice.dataset.text === text) return;
  const link = Object.assign(document.createElement("a"), { textContent: linkText });
  link.href = location.pathname + location.search;
  notice.dataset.text = text;
  notice.replaceChildren(`${text} `, link);
  say(text);
}

export function enhanceRequest() {
  if (!review) return null;
  let ballot = enhanceBallot();

  function apply(page) {
    const fresh = page.getElementById("review");
    const { state, digest } = fresh.dataset;
    const isSame = state === review.dataset.state && digest === review.dataset.digest;
    if (isSame && ballot) return ballot.draft.follow(page);
    if (isSame && !page.getElementById("ballot")) return;
    if (ballot && state === "pending") {
      ballot.overtake({ canStillPost: true });
      warn("Someone has changed this request since you opened it.", "Read the new version");
    } else if (ballot && ballot.hasTyping() && !("erased" in fresh.dataset)) {
      ballot.overtake({ canStillPost: false });
      const how = page.getElementById("closed-by").textContent;
      warn(`${how}. What you typed is still here, but cannot be sent.`, "See the outcome");
    } else {
      if (state === "pending" && !isSame) say("Someone has changed this request. This is the new version.");
      replaceWith(fresh);
    }
  }

  function replaceWith(fresh) {
    update(review, fresh);
    Object.assign(review.dataset, { state: fresh.dataset.state, digest: fresh.dataset.digest });
    ballot = enhanceBallot();
    // The comment's field is the one that was here, but the form that posts it may have come or gone.
    const remark = document.getElementById("remark");
    if (ballot) remark?.setAttribute("form", "ballot");
    else remark?.removeAttribute("form");
  }

  const step = (relation) => () => follow(relation);
  const decide = (key) => (event) => ballot?.keys[key](event);
  return {
    apply,
    keys: { j: step("next"), k: step("prev"), u: step("up"), a: decide("a"), e: decide("e"), r: decide("r") },
    caresAbout: (id) => id === review.dataset.id || location.search.includes(id),
    hasTyping: () => ballot?.draft.exists() ?? false,
  };
}
