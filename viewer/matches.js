// Where in a call tree the frames that a search found are.

import { obtain } from "./memo.js";
/** @import { CallTree, TreeNode } from "./call_tree.js" */
/** @import { Profile } from "./profile.js" */

/** @typedef {"match" | "above" | "none"} Mark "above" has a match somewhere below it */

export class Matches {
  #tree;
  /** The depth of each sample's last match in the tree, or 0. */
  #deepest;
  /** @type {Map<TreeNode, Mark>} */
  #marks = new Map();

  /**
   * @param {Profile} profile
   * @param {CallTree} tree
   * @param {Float64Array} weights
   * @param {Uint8Array} hits by frame
   */
  constructor(profile, tree, weights, hits) {
    this.#tree = tree;
    this.#deepest = new Int32Array(weights.length);
    this.hits = hits;
    /** By sample: whether it has a match, be that in a hidden frame. */
    this.found = Uint8Array.from(profile.samples, ({ stack }, i) => {
      const inGroup = tree.shape.groups.some((ids) => hits[ids[i]]);
      const shown = tree.shape.python && tree.shape.stacks.get(stack).some((id) => hits[id]);
      return Number(inGroup || shown || profile.stacks.get(stack).some((id) => hits[id]));
    });

    // Building the nodes would cost too much for a search that matches everywhere, so two hashes stand for a path.
    /** @type {Map<number, { sample: number, depth: number, size: number }>} */
    const places = new Map();
    for (const sample of tree.root.samples) {
      if (!this.found[sample]) continue;
      let [low, high] = [0, 0];
      for (let depth = 1, id; (id = tree.frameBelow(sample, depth - 1)) >= 0; depth++) {
        const step = tree.shown(id).id + 1;
        low = Math.imul(low ^ (low >>> 15) ^ step, 0x9e3779b1);
        high = Math.imul((high ^ (high >>> 13)) + step, 0x85ebca6b);
        if (!hits[id]) continue;
        if (!this.#deepest[sample]) {
          obtain(places, low * 2 ** 21 + (high >>> 11), () => ({ sample, depth, size: 0 })).size += weights[sample];
        }
        this.#deepest[sample] = depth;
      }
    }
    /** The matches that lie under no other, the widest first. */
    this.places = [...places.values()].sort((a, b) => b.size - a.size || a.sample - b.sample);
  }

  /**
   * Whether the sample has a match below that depth.
   * @param {number} sample
   * @param {number} depth
   */
  goesOn(sample, depth) {
    return this.#deepest[sample] > depth;
  }

  /** @param {TreeNode} node */
  markOf(node) {
    return obtain(this.#marks, node, () => {
      const { depth, samples } = node;
      const reaching = samples.filter((sample) => this.goesOn(sample, Math.max(depth - 1, 0)));
      if (depth && reaching.some((sample) => this.hits[this.#tree.frameBelow(sample, depth - 1)])) return "match";
      return reaching.length ? "above" : "none";
    });
  }

  /**
   * Which of the places it is, or -1.
   * @param {TreeNode} node
   */
  indexOf(node) {
    const samples = new Set(node.samples);
    return this.places.findIndex(({ sample, depth }) => depth === node.depth && samples.has(sample));
  }
}
