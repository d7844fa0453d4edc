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
  // The second click of a double click may land on another line's button, which a redraw has put there.
  /** @param {Event} event */
  const once = (event) => {
    if (/** @type {UIEvent} */ (event).detail <= 1) click();
  };
  return h("button", { type: "button", click: once, ...attributes }, label);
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
 * @param {{ note?: Child, why?: string, href?: string }} more `href` leads to what it is made of.
 */
export function tile(label, value, { note, why, href } = {}) {
  const figure = h(
    "strong",
    { class: value ? undefined : "unavailable" },
    href && value ? h("a", { href }, value) : (value ?? "unavailable"),
  );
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

/** @param {Child[]} words */
export function muted(...words) {
  return h("p", { class: "muted" }, ...words);
}
