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
  const ballot = enhanceBallot();

  function apply(page) {
    const fresh = page.getElementById("review");
    const { state, digest } = fresh.dataset;
    if (state === review.dataset.state && digest === review.dataset.digest) return;
    if (ballot?.isShown() && state === "pending") {
      ballot.overtake({ canStillPost: true });
      warn("Someone has changed this request since you opened it.", "Read the new version");
    } else if (ballot?.isShown() && ballot.hasTyping()) {
      ballot.overtake({ canStillPost: false });
      const how = page.getElementById("closed-by").textContent;
      warn(`${how}. What you typed is still here, but cannot be sent.`, "See the outcome");
    } else {
      if (state === "pending") say("Someone has changed this request. This is the new version.");
      update(review, fresh);
      Object.assign(review.dataset, { state, digest });
    }
  }

  const step = (relation) => () => {
    if (ballot?.isShown() && ballot.hasTyping()) say("You have typed here, so a key will not leave.");
    else follow(relation);
  };
  return {
    apply,
    keys: { j: step("next"), k: step("prev"), u: step("up"), ...ballot?.keys },
    caresAbout: (id) => id === review.dataset.id || location.search.includes(id),
    hasTyping: () => ballot?.hasTyping() ?? false,
  };
}
