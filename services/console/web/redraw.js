// Replaces a part of the page, and keeps what the user has done to it: typed text, choices, the focus,
// the selection, and what is unfolded or scrolled. Every redraw and every poll goes through here.

/** What the user has changed, by its control's id. @typedef {Map<string, string | boolean>} Drafts */

/** @type {Promise<unknown>} */
let composition = Promise.resolve();
addEventListener("compositionstart", () => {
  composition = new Promise((resolve) => {
    for (const end of ["compositionend", "focusout"]) addEventListener(end, resolve, { once: true });
  });
});

/** Resolves once no input method is in the middle of a word, which a new field could not take over. */
export function composed() {
  return composition;
}

/**
 * @param {HTMLElement} box
 * @param {Node[]} nodes Its new children.
 * @param {Drafts} drafts Given to several redraws, it also keeps those of controls that go and come back.
 * @returns {boolean} False if the focus was on something that has gone.
 */
export function redraw(box, nodes, drafts = new Map()) {
  const old = named(box);
  const [refocus, reselect] = [heldFocus(box, old), heldSelection(old)];
  const views = [...old].flatMap(([name, node]) =>
    node instanceof HTMLElement && (node.scrollTop > 0 || node.matches("details[open]"))
      ? [{ name, top: node.scrollTop, isOpen: node.matches("details[open]") }]
      : [],
  );
  for (const control of controls(box)) {
    if (valueOf(control) === defaultOf(control)) drafts.delete(control.id);
    else drafts.set(control.id, valueOf(control));
  }

  box.replaceChildren(...nodes);

  for (const control of controls(box)) enter(control, drafts.get(control.id));
  const fresh = named(box);
  for (const { name, top, isOpen } of views) {
    const node = fresh.get(name);
    if (isOpen && node instanceof HTMLDetailsElement) node.open = true;
    if (node instanceof HTMLElement) node.scrollTop = top;
  }
  const isKept = refocus(fresh);
  reselect(fresh);
  return isKept;
}

/** Returns a function that focuses again what has the focus now, even after a redraw. @param {HTMLElement} box */
export function focusIn(box) {
  const refocus = heldFocus(box, named(box));
  return () => refocus(named(box));
}

/** Each node under a name that its counterpart in the next drawing also has. @param {HTMLElement} box */
function named(box) {
  /** @type {Map<string, Node>} */
  const nodes = new Map();
  /** @type {Map<string, number>} */
  const alike = new Map();
  const walker = document.createTreeWalker(box);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const element = node instanceof Element ? node : null;
    const words = element?.ariaLabel ?? node.textContent;
    const name = element?.id || `${node.parentElement?.closest("[id]")?.id} ${node.nodeName} ${words}`;
    alike.set(name, (alike.get(name) ?? 0) + 1);
    nodes.set(`${alike.get(name)} ${name}`, node);
  }
  return nodes;
}

/** @param {Map<string, Node>} nodes @param {Node | null | undefined} wanted */
function nameIn(nodes, wanted) {
  return [...nodes].find(([, node]) => node === wanted)?.[0] ?? "";
}

/** @param {HTMLElement} box @param {Map<string, Node>} old @returns {(fresh: Map<string, Node>) => boolean} */
function heldFocus(box, old) {
  const active = document.activeElement;
  if (active === box || !box.contains(active)) return () => true;
  const name = nameIn(old, active);
  const field = active instanceof HTMLInputElement && active.selectionStart !== null ? active : null;
  const [start, end, direction] = [field?.selectionStart, field?.selectionEnd, field?.selectionDirection];
  return (fresh) => {
    const node = fresh.get(name);
    if (!(node instanceof HTMLElement || node instanceof SVGElement)) return false;
    node.focus({ preventScroll: true });
    if (field && node instanceof HTMLInputElement)
      node.setSelectionRange(start ?? 0, end ?? 0, direction ?? undefined);
    return true;
  };
}

/** Of the page's own text. @param {Map<string, Node>} old @returns {(fresh: Map<string, Node>) => void} */
function heldSelection(old) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return () => {};
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  const [from, to] = [nameIn(old, anchorNode), nameIn(old, focusNode)];
  /** @param {Node} node @param {number} offset */
  const within = (node, offset) =>
    Math.min(offset, node instanceof Text ? node.length : node.childNodes.length);
  return (fresh) => {
    // An end that is outside the box has not moved.
    const [anchor, focus] = [from ? fresh.get(from) : anchorNode, to ? fresh.get(to) : focusNode];
    if ((from || to) && anchor && focus)
      selection.setBaseAndExtent(anchor, within(anchor, anchorOffset), focus, within(focus, focusOffset));
  };
}

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */

/** A key is never kept. @param {HTMLElement} box @returns {NodeListOf<Control>} */
function controls(box) {
  return box.querySelectorAll("input[id]:not([type=password]), select[id]");
}

/** @param {Control} control */
function valueOf(control) {
  return control instanceof HTMLInputElement && control.type === "checkbox" ? control.checked : control.value;
}

/** @param {Control} control */
function defaultOf(control) {
  if (control instanceof HTMLSelectElement)
    return ([...control.options].find((option) => option.defaultSelected) ?? control.options[0])?.value;
  return control.type === "checkbox" ? control.defaultChecked : control.defaultValue;
}

/** @param {Control} control @param {string | boolean | undefined} draft */
function enter(control, draft) {
  if (typeof draft === "string") control.value = draft;
  else if (draft !== undefined && control instanceof HTMLInputElement) control.checked = draft;
}
