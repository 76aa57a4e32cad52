// The request page. The question and its digest are never replaced while it can be decided.

import { say } from "./frame.js";
import { update } from "./regions.js";
import { enhanceVoteForm } from "./vote.js";

const review = document.getElementById("review");

function follow(relation) {
  const link = review.querySelector(`a[rel=${relation}]`);
  if (link) link.click();
  else say(`This is the ${relation === "next" ? "last" : "first"} request in the list.`);
}

function warn(text, linkText) {
  const notice = document.getElementById("outdated");
  if (notice.dataset.text === text) return;
  const link = Object.assign(document.createElement("a"), { textContent: linkText });
  link.href = location.pathname + location.search;
  notice.dataset.text = text;
  notice.replaceChildren(`${text} `, link);
  say(text);
}

export function enhanceRequest() {
  if (!review) return null;
  let voteForm = enhanceVoteForm();

  function apply(page) {
    const fresh = page.getElementById("review");
    const { state, digest } = fresh.dataset;
    const isSame = state === review.dataset.state && digest === review.dataset.digest;
    if (isSame && voteForm) return voteForm.draft.follow(page);
    if (isSame && !page.getElementById("vote-form")) return;
    if (voteForm && state === "pending") {
      voteForm.markOutdated({ canStillPost: true });
      warn("Someone has changed this request since you opened it.", "Read the new version");
    } else if (voteForm && voteForm.hasTyping() && !("erased" in fresh.dataset)) {
      voteForm.markOutdated({ canStillPost: false });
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
    voteForm = enhanceVoteForm();
    // The comment box was kept, but the vote form that posts it may have appeared or gone.
    const remark = document.getElementById("remark");
    if (voteForm) remark?.setAttribute("form", "vote-form");
    else remark?.removeAttribute("form");
  }

  const step = (relation) => () => follow(relation);
  const decide = (key) => (event) => voteForm?.keys[key](event);
  return {
    apply,
    keys: { j: step("next"), k: step("prev"), u: step("up"), a: decide("a"), e: decide("e"), r: decide("r") },
    caresAbout: (id) => id === review.dataset.id || location.search.includes(id),
    hasTyping: () => voteForm?.draft.exists() ?? false,
  };
}
