// A node's place in the tree, as text that still finds it after a toggle, a filter or a new range has changed the tree.

import { lineage } from "./call_tree.js";
/** @import { CallTree, TreeNode } from "./call_tree.js" */

/** @typedef {{ letter: string, hash: number, line: number }} Step a frame's token, taken apart */

/** @param {TreeNode} node */
export function pathOf(node) {
  return lineage(node)
    .slice(1)
    .map(({ frame }) => frame.token)
    .join(".");
}

/**
 * The steps that this tree can have.
 * @param {CallTree} tree
 * @param {string} path
 * @returns {Step[]}
 */
function stepsOf({ shape, frames }, path) {
  const steps = path.split(".").map((token) => {
    const [name, line] = token.split("-");
    return { letter: name[0], hash: parseInt(name.slice(1), 36), line: (shape.lines && Number(line)) || 0 };
  });
  return steps.filter(({ letter, hash }) => {
    if (letter === "g") return shape.groups.some((ids) => ids.some((id) => frames[id].hash === hash));
    if (Number.isNaN(hash)) return false;
    return letter === "p" || letter === "l" || (letter === "n" && !shape.python);
  });
}

/**
 * Follows the steps as far as they go. Where they say too little, the widest way that goes furthest wins.
 * @param {CallTree} tree
 * @param {Step[]} steps
 * @param {TreeNode} node
 * @param {number} taken
 * @returns {{ node: TreeNode, taken: number, several?: boolean }} `several` if another way reaches the end too
 */
function follow(tree, steps, node, taken) {
  /** @type {ReturnType<typeof follow>} */
  let best = { node, taken };
  if (taken === steps.length) return best;
  const { letter, hash, line } = steps[taken];
  const children = tree.children(node);
  const matching = children.filter(({ frame }) => frame.hash === hash && (!line || frame.line === line));
  if (!matching.length && tree.shape.fold && (letter === "l" || letter === "n"))
    return follow(tree, steps, node, taken + 1);
  // These may not have been shown when the path was written.
  const passable = children.filter(
    ({ frame }) => frame.kind === "group" || (frame.compiled && letter !== "n") || frame.foldsInto(node.frame),
  );
  for (const child of matching.length ? matching : passable) {
    const reached = follow(tree, steps, child, matching.length ? taken + 1 : taken);
    if (reached.taken > best.taken) best = reached;
    else if (reached.taken === steps.length) best.several = true;
    if (best.several) break;
  }
  return best;
}

/**
 * The node at that path, or the nearest above it that the tree has.
 * @param {CallTree} tree
 * @param {string} path
 */
export function locate(tree, path) {
  const steps = stepsOf(tree, path);
  const { node, taken, several = false } = follow(tree, steps, tree.root, 0);
  return { node, missing: taken < steps.length, several };
}
