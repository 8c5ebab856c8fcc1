// Text from a profile reaches the page only as text nodes and attribute values, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));
/** @param {string} id */
export const menu = (id) => /** @type {HTMLSelectElement} */ (element(id));

/** @param {Child[]} children */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...present(children));
  return made;
}

/**
 * @param {Record<string, string | number | boolean>} attributes
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(attributes, action, ...children) {
  const made = make("button", attributes, ...children);
  made.addEventListener("click", action);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = make("i", { class: "swatch" });
  made.style.background = colour;
  return made;
}

/** @param {[share: number, colour: string][]} parts side by side, of a bar whose length is 1 */
export function bar(parts) {
  const made = make("span", { class: "bar", "aria-hidden": true });
  for (const [share, colour] of parts) {
    if (share > 0) Object.assign(made.appendChild(make("i")).style, { width: percent(share), background: colour });
  }
  return made;
}

/** @param {number} share */
export const percent = (share) => `${100 * share}%`;

/**
 * Replaces the children. The keyboard's focus stays with the element of the same `data-key`, or else nearby.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function refill(parent, children) {
  const key = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren(...present(children));
  if (!key) return;
  const again = parent.querySelector(`[data-key="${CSS.escape(key)}"]`) ?? parent.querySelector("[data-key]");
  if (!again) parent.tabIndex = -1;
  (again instanceof HTMLElement ? again : parent).focus({ preventScroll: true });
}

/**
 * Lets the up and down keys go from one keyed element to the next.
 * @param {HTMLElement} list
 */
export function walkWithArrows(list) {
  list.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const items = [...list.querySelectorAll("[data-key]")];
    const next = step && items[items.findIndex((item) => item === event.target) + step];
    if (!(next instanceof HTMLElement) || event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    next.focus();
  });
}

/**
 * Clears the canvas at that size, and returns a context that counts in CSS pixels.
 * @param {HTMLElement} target
 * @param {number} width
 * @param {number} height
 */
export function freshCanvas(target, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (target);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Whether the key belongs to the browser, as Alt+Left does.
 * @param {KeyboardEvent} event
 */
export const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;
