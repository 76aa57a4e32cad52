// The ballot's lists grow as they are filled in. Without this, a button asks the desk for a row.

const NAMING = ["id", "name", "for", "aria-describedby", "aria-labelledby", "value", "data-rows", "data-new"];
const CONTROLS = "input, textarea, select";
const MOST_NEW_ROWS = 200;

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
  for (const context of row.querySelectorAll(".unsighted[data-numbered]")) {
    context.textContent = context.textContent.replace(label(count), () => label(count + 1));
  }
  row.querySelector("[data-numbered]:not(.unsighted)").textContent = `new row ${count + 1}`;
  last.after(row);
  return true;
}

/** Has a blank row follow each of the new rows that hold the field with this name. */
function growPast(form, name) {
  for (const { 1: number, index } of name.matchAll(/-new(\d+)(?=-)/g)) {
    const list = form.querySelector(`[data-rows="${CSS.escape(name.slice(0, index))}"]`);
    while (list && newRowsOf(list).length <= Number(number) && addRow(list));
  }
}

export function enhanceFields() {
  // The form may come later than the page, as when its request is placed in a queue.
  document.addEventListener("input", ({ target }) => {
    const form = target.closest("#ballot");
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
