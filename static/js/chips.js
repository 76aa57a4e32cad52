// A chip filters as soon as it is ticked, and has the focus again on the page that follows.

const TICKED = "desk.chip";

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".chip input")) return;
  sessionStorage.setItem(TICKED, target.id);
  target.form.requestSubmit();
});

document.getElementById(sessionStorage.getItem(TICKED))?.focus();
sessionStorage.removeItem(TICKED);
