// Choosing a range of time along a chart, by dragging or by keys.

import { isShortcut, make, percent } from "./dom.js";
/** @import { Range } from "./state.js" */

/**
 * @typedef {object} BrushSetting
 * @property {Range} domain what the chart shows
 * @property {number} step ranges start and end at its multiples
 * @property {Range | null} range
 * @property {Range | null} [drawn] in its place, if that is what it came to
 * @property {(range: Range) => string} describe
 */

/**
 * @typedef {object} BrushActions
 * @property {(range: Range, repeating: boolean) => void} choose
 * @property {(at: number) => void} click
 * @property {() => void} zoomIn
 * @property {() => void} zoomOut
 */

const LEAST_DRAG = 3; // pixels
const KEY_STEPS = 50; // from one end of the chart to the other

/**
 * Lays a band over the part of its chart that the range covers.
 * @param {HTMLElement} band
 * @param {Range} domain
 * @param {Range | null} range
 */
export function placeBand(band, [start, end], range) {
  const [from, to] = (range ?? [end, end]).map((at) => Math.min(Math.max((at - start) / (end - start), 0), 1));
  band.hidden = from === to;
  Object.assign(band.style, { left: percent(from), width: percent(to - from) });
}

/**
 * The range around this one that is four times as long, within the bounds.
 * @param {Range} range
 * @param {Range} bounds
 * @returns {Range | null} null if that is all there is
 */
export function widened([start, end], [first, last]) {
  const length = 4 * (end - start);
  const from = Math.round(Math.min(Math.max((start + end - length) / 2, first), last - length));
  return length < last - first ? [from, from + length] : null;
}

export class Brush {
  #area;
  #band;
  #actions;
  /** @type {BrushSetting} */
  #setting = { domain: [0, 1], step: 1, range: null, describe: () => "" };
  /** @type {number | null} where the pointer went down */
  #anchor = null;

  /**
   * @param {HTMLElement} area
   * @param {BrushActions} actions
   */
  constructor(area, actions) {
    this.#area = area;
    this.#band = area.appendChild(make("div", { class: "band" }));
    this.#actions = actions;
    area.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.#anchor = event.clientX;
      area.setPointerCapture(event.pointerId);
    });
    area.addEventListener("pointermove", (event) => this.#dragged(event) && this.#show(this.#dragged(event)));
    area.addEventListener("pointerup", (event) => this.#release(event));
    area.addEventListener("pointercancel", () => {
      this.#anchor = null;
      this.#show();
    });
    area.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {BrushSetting} setting */
  set(setting) {
    this.#setting = setting;
    if (this.#anchor === null) this.#show();
  }

  /** @param {number} x from the area's left edge */
  timeAt(x) {
    const [start, end] = this.#setting.domain;
    return start + (end - start) * Math.min(Math.max(x / this.#area.clientWidth, 0), 1);
  }

  /** @param {Range | null} range */
  #show(range = this.#setting.drawn ?? this.#setting.range) {
    const { domain, describe } = this.#setting;
    placeBand(this.#band, domain, range);
    this.#area.ariaValueMin = String(domain[0]);
    this.#area.ariaValueMax = String(domain[1]);
    this.#area.ariaValueNow = String((range ?? domain)[0]);
    this.#area.ariaValueText = range ? describe(range) : "No range is selected";
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {Range}
   */
  #snapped(from, to) {
    const { step } = this.#setting;
    const [start, end] = [Math.min(from, to), Math.max(from, to)].map((at) => Math.round(at / step) * step);
    return [start, Math.max(end, start + step)];
  }

  /** @param {PointerEvent} event */
  #dragged(event) {
    if (this.#anchor === null || Math.abs(event.clientX - this.#anchor) < LEAST_DRAG) return null;
    const { left } = this.#area.getBoundingClientRect();
    return this.#snapped(this.timeAt(this.#anchor - left), this.timeAt(event.clientX - left));
  }

  /** @param {PointerEvent} event */
  #release(event) {
    if (this.#anchor === null) return;
    const range = this.#dragged(event);
    this.#anchor = null;
    this.#show();
    if (range) this.#actions.choose(range, false);
    else this.#actions.click(this.timeAt(event.clientX - this.#area.getBoundingClientRect().left));
  }

  /**
   * Moves the range, or only its end. The first key makes one at the chart's start.
   * @param {-1 | 1} side
   * @param {boolean} endOnly
   */
  #nudge(side, endOnly) {
    const { domain, step, range } = this.#setting;
    const stride = Math.max(1, Math.round((domain[1] - domain[0]) / KEY_STEPS / step)) * step;
    let [from, to] = range ?? domain;
    if (!range || to <= domain[0] || from >= domain[1]) {
      [from, to] = [domain[0], domain[0] + stride];
    } else if (endOnly) {
      to = Math.min(Math.max(to + side * stride, from + step), domain[1]);
    } else {
      const shift = side * Math.min(stride, Math.max(0, side > 0 ? domain[1] - to : from - domain[0]));
      [from, to] = [from + shift, to + shift];
    }
    this.#actions.choose(this.#snapped(from, to), range !== null);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { zoomIn, zoomOut } = this.#actions;
    const action = {
      ArrowLeft: () => this.#nudge(-1, event.shiftKey),
      ArrowRight: () => this.#nudge(1, event.shiftKey),
      Enter: zoomIn,
      "+": zoomIn,
      "-": zoomOut,
    }[event.key];
    if (!action || isShortcut(event)) return;
    event.preventDefault();
    action();
  }
}
