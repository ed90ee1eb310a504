// Every element is made here, and a string only ever becomes a text node.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page lacks #${id}`);
  return element;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Gives `parent` these children and touches only what differs, so that focus, selected text and a click under way
 * survive an update.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && parent.contains(focused) ? focused.dataset.key : undefined;
  update(parent, children);
  // Rows are reused by position, so the one that had the focus may now be another's.
  if (key === undefined || (focused instanceof HTMLElement && focused.isConnected && focused.dataset.key === key))
    return;
  const moved = parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (moved instanceof HTMLElement) moved.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
function update(parent, children) {
  for (const [index, child] of children.entries()) {
    const wanted = typeof child === "string" ? document.createTextNode(child) : child;
    const present = parent.childNodes[index];
    if (!present) {
      parent.append(wanted);
    } else if (present instanceof Element && wanted instanceof Element && present.tagName === wanted.tagName) {
      if (!present.isEqualNode(wanted)) reshape(present, wanted);
    } else if (!present.isEqualNode(wanted)) {
      present.replaceWith(wanted);
    }
  }
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * @param {Element} present
 * @param {Element} wanted
 */
function reshape(present, wanted) {
  for (const name of present.getAttributeNames()) if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  for (const { name, value } of wanted.attributes) present.setAttribute(name, value);
  update(present, [...wanted.childNodes]);
}

/**
 * A bar of parts side by side.
 * @param {[className: string, amount: number][]} parts
 * @param {number} whole
 */
export function bar(parts, whole) {
  let x = 0;
  const rectangles = parts.map(([className, amount]) => {
    const width = whole > 0 ? (100 * amount) / whole : 0;
    x += width;
    return svg("rect", { class: className, x: x - width, width, height: 1 });
  });
  return svg("svg", { class: "bar", viewBox: "0 0 100 1", preserveAspectRatio: "none" }, ...rectangles);
}

const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** @param {number} value */
export const number = (value) => decimal.format(value);

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 60) return `${Math.round(seconds)}s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)}m` : `${Math.floor(seconds / 3600)}h`;
}

/**
 * A field's name, such as spec.paused or maxRunners, keeps its case.
 * @param {string} text
 */
export const sentence = (text) =>
  /^[a-z]+(\.[a-z]|[A-Z])/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
