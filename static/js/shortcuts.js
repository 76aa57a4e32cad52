// One-key shortcuts, which a person can turn off.

const SWITCH = "desk.shortcuts";
export const TEXT_ENTRY = "textarea, select, input:not([type=radio], [type=checkbox])";

export function listenForKeys(actions) {
  const isOn = document.getElementById("shortcuts-on");
  isOn.checked = localStorage.getItem(SWITCH) !== "off";
  isOn.addEventListener("change", () => localStorage.setItem(SWITCH, isOn.checked ? "on" : "off"));

  document.addEventListener("keydown", (event) => {
    if (event.isComposing || document.querySelector("dialog[open]")) return;
    const isTyping = event.target.matches(TEXT_ENTRY);
    if (event.key === "Escape" && isTyping) {
      event.preventDefault(); // A search field would also be emptied.
      event.target.blur();
    }
    if (!isOn.checked || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key](event);
    }
  });
}
