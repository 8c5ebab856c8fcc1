// The rows of the lists beside the graph, the table and the source.

import { changeColour, kindColour } from "./colours.js";
import { briefFigure, describeChange } from "./describe.js";
import { bar, button, make } from "./dom.js";
import { formatValue } from "./format.js";
import { magnitude } from "./totals.js";
/** @import { Child } from "./dom.js" */
/** @import { Amount } from "./format.js" */
/** @import { Frame } from "./frames.js" */
/** @import { View } from "./view.js" */

/** @param {Frame} frame */
export function frameName(frame) {
  const [name, place] = frame.caption;
  const attributes = { class: "title", title: `${frame.name}\n${frame.location}`.trim() };
  return make("span", attributes, make("span", { class: "name" }, name), " ", make("span", { class: "place" }, place));
}

/**
 * @param {View} view
 * @param {Frame} frame
 * @param {Amount} amount
 * @param {number} largest the magnitude that fills the bar
 */
export function amountBar({ profile }, frame, amount, largest) {
  const grew = Number(amount.value > amount.before);
  const colour = profile.comparing ? changeColour({ value: grew, before: 1 - grew }) : kindColour(frame.kind);
  return bar([[magnitude(amount) / largest, colour]]);
}

/**
 * @param {View} view
 * @param {{ frame: Frame, amount: Amount, pressed?: boolean, action: () => void }} row
 * @param {Child[]} below
 */
export function listRow(view, { frame, amount, pressed, action }, ...below) {
  const { comparing, unit } = view.profile;
  const title = comparing ? describeChange(amount, unit) : formatValue(amount.value, unit);
  const figure = make("span", { class: "figure", title }, briefFigure(view, amount));
  const row = button({ class: "row", "data-key": frame.token }, action, frameName(frame), figure, ...below);
  if (pressed !== undefined) row.setAttribute("aria-pressed", String(pressed));
  return make("li", {}, row);
}
