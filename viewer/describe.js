// A frame's figures in words, the same for the tooltip, the footer and a screen reader.

import { formatChange, formatGrowth, formatShare, formatValue, plural } from "./format.js";
/** @import { TreeNode } from "./call_tree.js" */
/** @import { Amount } from "./format.js" */
/** @import { View } from "./view.js" */

/**
 * "1.20 s → 1.80 s, +600 ms (+50.0%)"
 * @param {Amount} amount
 * @param {string} unit
 */
export function describeChange(amount, unit) {
  const both = `${formatValue(amount.before, unit)} → ${formatValue(amount.value, unit)}`;
  return `${both}, ${formatChange(amount, unit)} (${formatGrowth(amount)})`;
}

/**
 * The one figure that a list has room for.
 * @param {View} view
 * @param {Amount} amount
 */
export const briefFigure = ({ profile, scope }, amount) =>
  profile.comparing ? formatChange(amount, profile.unit) : formatShare(amount.value, scope.total.value);

/**
 * @param {View} view
 * @param {TreeNode} node
 */
export function describeAmount({ profile, tree, focus, total }, node) {
  const { unit, counted, period } = profile.info;
  if (profile.comparing) return describeChange(node, unit);
  const parts = [formatValue(node.value, unit)];
  const zoomed = focus.value < total.value;
  if (zoomed && node.depth > focus.depth) parts.push(`${formatShare(node.value, focus.value)} of the zoom`);
  parts.push(formatShare(node.value, total.value) + (zoomed ? " of all" : ""));
  if (counted && period) parts.push(plural(Math.round(node.value / period), "sample"));
  const self = tree.children(node).reduce((rest, child) => rest - child.value, node.value);
  if (self >= 1 && !tree.shape.inverted) parts.push(`self ${formatValue(self, unit)}`);
  return parts.join(", ");
}
