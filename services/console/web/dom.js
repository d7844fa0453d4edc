// Builds the page from nodes. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of its name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Anyone's words, isolated so that their direction cannot reorder ours. @param {string} text */
export function said(text) {
  return h("bdi", {}, text);
}

/** @param {string} label @param {() => unknown} click @param {Attributes} attributes */
export function button(label, click, attributes = {}) {
  return h("button", { type: "button", click: () => void click(), ...attributes }, label);
}

/** @param {() => unknown} submit @param {Attributes} attributes @param {Child[]} children */
export function form(submit, attributes, ...children) {
  /** @param {Event} event */
  const stay = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, submit: stay }, ...children);
}

/** @param {Child} title @param {Child} subtitle @param {Child[]} controls */
export function heading(title, subtitle, ...controls) {
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle));
  return h("div", { class: "heading" }, words, ...controls);
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/** @param {string} title @param {Child[]} words */
export function empty(title, ...words) {
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", { class: "muted" }, ...words));
}

/** @param {unknown} error */
export function messageOf(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

/**
 * A figure. One that is null is shown as unavailable, with `why`.
 * @param {string} label
 * @param {string | null | undefined} value
 * @param {{ note?: Child, why?: string }} more
 */
export function tile(label, value, { note, why } = {}) {
  const figure = h("strong", { class: value ? undefined : "unavailable" }, value ?? "unavailable");
  return h(
    "div",
    { class: "tile" },
    h("dt", {}, label),
    h("dd", {}, figure, h("small", {}, value ? note : why)),
  );
}

/** @param {Child[]} figures */
export function tiles(...figures) {
  return h("dl", { class: "tiles" }, ...figures);
}

/**
 * @param {string[]} titles One that starts with `#` heads numbers.
 * @param {Child[][]} rows
 */
export function table(titles, rows) {
  const kind = titles.map((title) => (title.startsWith("#") ? "number" : undefined));
  const head = titles.map((title, at) => h("th", { scope: "col", class: kind[at] }, title.replace(/^#/, "")));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, at) => h("td", { class: kind[at] }, cell))));
  return h(
    "div",
    { class: "scrolls" },
    h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...body)),
  );
}

/**
 * A table that fetches its next page on request, and moves the focus to the first new row.
 * @template T
 * @param {string[]} titles
 * @param {(item: T) => Child[]} row
 * @param {{ data: T[], next_cursor: string | null }} first
 * @param {(cursor: string) => Promise<{ data: T[], next_cursor: string | null }>} next
 */
export function paged(titles, row, first, next) {
  let cursor = first.next_cursor;
  const whole = table(titles, first.data.map(row));
  const more = button(
    "Show more",
    async () => {
      const asked = cursor;
      cursor = null;
      if (!asked) return;
      try {
        const page = await next(asked);
        const rows = [...table(titles, page.data.map(row)).querySelectorAll("tbody tr")];
        whole.querySelector("tbody")?.append(...rows);
        /** @type {HTMLElement | null | undefined} */ (rows[0]?.querySelector("a, summary"))?.focus();
        cursor = page.next_cursor;
        more.hidden = !cursor;
      } catch (error) {
        cursor = asked;
        notify(messageOf(error), true);
      }
    },
    { class: "more", hidden: !cursor },
  );
  return h("div", { class: "card flush" }, whole, more);
}

/** A modal dialog, which Escape closes. @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const box = h(
    "dialog",
    { "aria-label": title, close: () => box.remove() },
    h("h2", {}, title),
    ...children,
  );
  document.body.append(box);
  box.showModal();
  return box;
}

/** @param {string} question @param {string} action @param {Child[]} children @returns {Promise<boolean>} */
export function confirmed(question, action, ...children) {
  const cancel = button("Cancel", () => box.close(), { autofocus: true });
  const go = button(action, () => box.close("yes"), { class: "primary" });
  const box = dialog(question, ...children, h("div", { class: "actions" }, cancel, go));
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue === "yes")));
}

const NOTICE_MS = 8000;
let noticeTimer = 0;

/** @param {string} text @param {boolean} isError */
export function notify(text, isError = false) {
  const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
  notice.textContent = text;
  notice.classList.toggle("bad", isError);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}
