// The call tree. A node holds the samples that pass through it, and sorts them into children only when asked, so the
// work follows what is on the screen and not the size of the profile.

/** @import { Frame } from "./frames.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Stacks } from "./stacks.js" */

/**
 * @typedef {object} TreeNode
 * @property {Frame} frame
 * @property {TreeNode | null} parent
 * @property {number} depth
 * @property {number} rank among its siblings
 * @property {number} value
 * @property {number} before
 * @property {number} size both together, so that a comparison also shows what is gone
 * @property {number} offset the size of all that lies to its left
 * @property {Int32Array} samples a part of its parent's
 * @property {TreeNode[] | null} children
 */

/**
 * @typedef {object} TreeShape
 * @property {Stacks} stacks
 * @property {Int32Array[]} groups the frames above the stack, each by sample
 * @property {boolean} lines
 * @property {boolean} python
 * @property {boolean} fold
 * @property {boolean} inverted
 */

export class CallTree {
  #profile;
  #weights;
  #starts;
  #ends;
  #room = new Int32Array(1 << 16);

  /**
   * @param {Profile} profile
   * @param {TreeShape} shape
   * @param {Float64Array} weights
   * @param {Int32Array} samples
   */
  constructor(profile, shape, weights, samples) {
    this.#profile = profile;
    this.#weights = weights;
    this.#starts = profile.stackOf.map((stack) => shape.stacks.starts[stack]);
    this.#ends = profile.stackOf.map((stack) => shape.stacks.starts[stack + 1]);
    this.frames = profile.frames.all;
    this.shape = shape;
    /** By frame: the one that the tree shows for it. */
    this.shownIds = Int32Array.from(this.frames, (frame) => (shape.lines ? frame : frame.whole).id);
    this.root = this.#newNode(profile.frames.add({ kind: "group", name: "all" }), null, samples.slice());
  }

  /**
   * The id of the frame that leads from a node of that depth to its child, with its line, or -1 where the stack ends.
   * @param {number} sample
   * @param {number} depth
   */
  frameBelow(sample, depth) {
    const { groups, stacks, inverted } = this.shape;
    if (depth < groups.length) return groups[depth][sample];
    const step = depth - groups.length;
    if (step >= this.#ends[sample] - this.#starts[sample]) return -1;
    return stacks.frames[inverted ? this.#ends[sample] - 1 - step : this.#starts[sample] + step];
  }

  /**
   * All of those ids, from the root down. The next call overwrites them.
   * @param {number} sample
   */
  pathOf(sample) {
    const { groups, stacks, inverted } = this.shape;
    const stack = stacks.frames.subarray(this.#starts[sample], this.#ends[sample]);
    const path = this.#room.subarray(0, groups.length + stack.length);
    path.set(stack, inverted ? 0 : groups.length);
    if (inverted) path.reverse();
    for (let depth = 0; depth < groups.length; depth++) path[depth] = groups[depth][sample];
    return path;
  }

  /**
   * The widest first.
   * @param {TreeNode} node
   */
  children(node) {
    return (node.children ??= this.#split(node));
  }

  /**
   * The node that the sample passes through at that depth.
   * @param {number} sample
   * @param {number} depth
   */
  nodeOf(sample, depth) {
    let node = this.root;
    while (node.depth < depth) {
      const id = this.shownIds[this.frameBelow(sample, node.depth)];
      node = /** @type {TreeNode} */ (this.children(node).find((child) => child.frame.id === id));
    }
    return node;
  }

  /**
   * Whether the sample's frames lead to the node, even if the tree was not given that sample.
   * @param {TreeNode} node
   * @param {number} sample
   */
  passesThrough(node, sample) {
    for (let at = node; at.parent; at = at.parent) {
      const id = this.frameBelow(sample, at.depth - 1);
      if (id < 0 || this.shownIds[id] !== at.frame.id) return false;
    }
    return true;
  }

  /** @param {TreeNode} node */
  #split(node) {
    // Most frames of a deep stack have one callee, which takes over all that they have.
    const first = node.samples.length ? this.frameBelow(node.samples[0], node.depth) : -1;
    if (first >= 0 && this.#allLeadTo(node, first)) {
      return [{ ...node, frame: this.frames[this.shownIds[first]], parent: node, depth: node.depth + 1, rank: 0 }];
    }

    /** @type {Map<number, number[]>} */
    const byFrame = new Map();
    /** @type {number[]} */
    let members = [];
    let previous = NaN;
    for (let i = 0; i < node.samples.length; i++) {
      const id = this.frameBelow(node.samples[i], node.depth);
      if (id !== previous) {
        const key = id < 0 ? id : this.shownIds[id];
        byFrame.set(key, (members = byFrame.get(key) ?? []));
        previous = id;
      }
      members.push(node.samples[i]);
    }

    const children = [];
    let start = 0;
    for (const [id, samples] of byFrame) {
      node.samples.set(samples, start);
      if (id >= 0)
        children.push(this.#newNode(this.frames[id], node, node.samples.subarray(start, start + samples.length)));
      start += samples.length;
    }

    let offset = node.offset;
    children.sort((a, b) => b.size - a.size || a.frame.id - b.frame.id);
    children.forEach((child, rank) => {
      child.rank = rank;
      child.offset = offset;
      offset += child.size;
    });
    return children;
  }

  /**
   * @param {TreeNode} node
   * @param {number} id
   */
  #allLeadTo({ samples, depth }, id) {
    for (let i = 0; i < samples.length; i++) if (this.frameBelow(samples[i], depth) !== id) return false;
    return true;
  }

  /**
   * @param {Frame} frame
   * @param {TreeNode | null} parent
   * @param {Int32Array} samples
   * @returns {TreeNode}
   */
  #newNode(frame, parent, samples) {
    let value = 0;
    let before = 0;
    for (let i = 0; i < samples.length; i++) {
      if (this.#profile.comparing && this.#profile.samples[samples[i]].before) before += this.#weights[samples[i]];
      else value += this.#weights[samples[i]];
    }
    const depth = parent ? parent.depth + 1 : 0;
    return { frame, parent, depth, rank: 0, value, before, size: value + before, offset: 0, samples, children: null };
  }
}

/**
 * From the root down to the node itself.
 * @param {TreeNode} node
 */
export function lineage(node) {
  const nodes = [node];
  for (let above = node.parent; above; above = above.parent) nodes.push(above);
  return nodes.reverse();
}

/**
 * Whether the node is that one, or below it.
 * @param {TreeNode} node
 * @param {TreeNode} top
 */
export const liesUnder = (node, top) => lineage(node)[top.depth] === top;
