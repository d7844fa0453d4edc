// What lies over the page: dialogs, and the notice at its foot.

/** @import { Child } from "./dom.js" */
import { button, h, messageOf } from "./dom.js";
import { focusIn } from "./redraw.js";

const NOTICE_MS = 8000;
let noticeTimer = 0;

/** A modal dialog, which Escape closes. @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  const refocus = focusIn(main);
  const close = () => {
    box.remove();
    // The browser returns the focus to the button that opened it, unless a redraw has replaced that.
    if (document.activeElement === document.body && !refocus()) main.focus({ preventScroll: true });
  };
  const box = h("dialog", { "aria-label": title, close }, h("h2", {}, title), ...children);
  document.body.append(box);
  box.showModal();
  return box;
}

/** @param {Child[]} buttons */
export function actions(...buttons) {
  return h("div", { class: "actions" }, ...buttons);
}

/** A dialog that asks nothing. @param {string} title @param {Child[]} children */
export function inform(title, ...children) {
  const box = dialog(title, ...children, actions(button("Close", () => box.close(), { autofocus: true })));
  box.scrollTop = 0;
}

/** @param {string} question @param {string} action @param {Child[]} children @returns {Promise<boolean>} */
export function confirmed(question, action, ...children) {
  const cancel = button("Cancel", () => box.close(), { autofocus: true });
  const go = button(action, () => box.close("yes"), { class: "primary" });
  const box = dialog(question, ...children, actions(cancel, go));
  box.scrollTop = 0;
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue === "yes")));
}

/** @param {Child[]} words @param {boolean} isError */
function announce(words, isError) {
  const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
  notice.replaceChildren(...words.flatMap((word) => word || []));
  notice.classList.toggle("bad", isError);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}

/** @param {Child[]} words */
export function notify(...words) {
  announce(words, false);
}

/** @param {unknown} error */
export function complain(error) {
  announce([messageOf(error)], true);
}
