// Stacks of frame ids, side by side in one array. There may be millions of frames, so none is an object.

import { NATIVE_CODE } from "./frames.js";
/** @import { FrameTable } from "./frames.js" */

export class Stacks {
  /** Stack N lies from starts[N] up to starts[N + 1], root first. */
  starts = [0];
  frames = new Int32Array(1 << 16);

  get count() {
    return this.starts.length - 1;
  }

  /** @param {Int32Array} stack no deeper than `frames` is long at first */
  add(stack) {
    const start = this.starts[this.count];
    if (start + stack.length > this.frames.length) {
      const longer = new Int32Array(this.frames.length * 2);
      longer.set(this.frames);
      this.frames = longer;
    }
    this.frames.set(stack, start);
    this.starts.push(start + stack.length);
  }

  /**
   * Which stacks have one of those frames.
   * @param {Uint8Array} wanted by frame
   */
  having(wanted) {
    const { starts, frames } = this;
    return new Uint8Array(this.count).map((_, index) => {
      let at = starts[index];
      while (at < starts[index + 1] && !wanted[frames[at]]) at++;
      return Number(at < starts[index + 1]);
    });
  }

  /** @param {number} index */
  get(index) {
    return this.frames.subarray(this.starts[index], this.starts[index + 1]);
  }
}

/**
 * @param {Stacks} stacks
 * @param {(stack: Int32Array, room: Int32Array) => number} rewrite fills `room`, and returns the new depth
 */
function rewritten(stacks, rewrite) {
  const result = new Stacks();
  const room = new Int32Array(1 << 16);
  for (let index = 0; index < stacks.count; index++) result.add(room.subarray(0, rewrite(stacks.get(index), room)));
  return result;
}

/**
 * The same stacks without native and kernel frames.
 * @param {Stacks} stacks
 * @param {FrameTable} table
 */
export function withPythonOnly(stacks, table) {
  const standIn = table.add({ kind: "native", name: NATIVE_CODE }).id;
  return rewritten(stacks, (stack, room) => {
    let needsStandIn = !stack.some((id) => table.all[id].kind === "python");
    let depth = 0;
    for (const id of stack) {
      if (!table.all[id].compiled) {
        room[depth++] = id;
      } else if (needsStandIn) {
        room[depth++] = standIn;
        needsStandIn = false;
      }
    }
    return depth;
  });
}

/**
 * The same stacks with only the frames through which a library is entered.
 * @param {Stacks} stacks
 * @param {FrameTable} table
 */
export function withLibrariesFolded(stacks, { all }) {
  return rewritten(stacks, (stack, room) => {
    let depth = 0;
    for (const id of stack) if (!depth || !all[id].foldsInto(all[room[depth - 1]])) room[depth++] = id;
    return depth;
  });
}
