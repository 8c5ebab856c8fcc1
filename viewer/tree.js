"use strict";

// The call tree. A node holds the samples that pass through it, and sorts them into children only when it is wide
// enough to be drawn, so the work follows what is on the screen and not the size of the profile.

// "/usr/lib/_json.cpython-311-x86_64-linux-gnu.so" is "_json.so".
const shortName = (path) => path.slice(path.lastIndexOf("/") + 1).replace(/\.cpython-[\w-]+(?=\.so$)/, "");

class CallTree {
  // `choice` has `process` (a label, or "" for all), `inverted`, `lines` and `python`.
  constructor(data, choice) {
    this.frames = [];
    this.frameIds = new Map();
    const frames = data.frames.map((frame) => this.addDataFrame(frame, data.waits, choice));
    const owners = data.owners.map((owner) => owner.split(";"));
    const ownerFrames = owners.map((labels) => labels.map((label) => this.addOwnerFrame(label)));

    // Stacks lie side by side in `this.path`, in the order that they are drawn; sample N has starts[N] up to
    // starts[N + 1].
    this.starts = [0];
    this.times = [];
    this.path = new Int32Array(1 << 16);
    this.timeByKind = {};
    const stack = [];
    for (let i = 0; i < data.samples.length; i += 3) {
      const owner = data.samples[i];
      if (choice.process && owners[owner][0] !== choice.process) continue;
      stack.length = 0;
      for (let at = data.samples[i + 1]; at > 0; ) {
        const cell = data.cells[at--];
        if (cell < 0) at = -1 - cell;
        else if (frames[cell] >= 0) stack.push(frames[cell]);
      }
      stack.push(...ownerFrames[owner].slice().reverse());
      const { kind } = this.frames[stack[0]];
      this.timeByKind[kind] = (this.timeByKind[kind] ?? 0) + data.samples[i + 2];
      this.addSample(choice.inverted ? stack : stack.reverse(), data.samples[i + 2]);
    }

    this.root = this.newNode(this.addFrame("process", "all", "", 0), null);
    this.root.samples = this.times.map((_, sample) => sample);
    this.root.time = this.times.reduce((sum, time) => sum + time, 0);
  }

  // Returns -1 for a frame that is hidden.
  addDataFrame([kind, name, place, line], waits, choice) {
    if (choice.python && (kind === "native" || kind === "kernel")) return -1;
    if (kind === "marker" && waits.includes(name)) kind = "wait";
    return this.addFrame(kind, name, place, choice.lines ? line : 0);
  }

  // "process 4242:gunicorn" or "thread 4250:worker-1"
  addOwnerFrame(label) {
    const colon = label.indexOf(":");
    return this.addFrame("process", label.slice(colon + 1), label.slice(0, colon), 0);
  }

  addFrame(kind, name, place, line) {
    const key = [kind, name, place, line].join("\0");
    if (!this.frameIds.has(key)) {
      const suffix = line ? `:${line}` : "";
      const short = shortName(place) + suffix;
      // A library's name says more than an address in it.
      const unnamed = kind === "native" && place !== "" && name.startsWith("0x");
      const caption = unnamed ? [short, name] : [name, short];
      this.frameIds.set(key, this.frames.length);
      this.frames.push({ kind, name, caption, unnamed, place: place + suffix, matches: false });
    }
    return this.frameIds.get(key);
  }

  addSample(stack, time) {
    const start = this.starts[this.times.length];
    if (start + stack.length > this.path.length) {
      const longer = new Int32Array(this.path.length * 2);
      longer.set(this.path);
      this.path = longer;
    }
    this.path.set(stack, start);
    this.starts.push(start + stack.length);
    this.times.push(time);
  }

  newNode(frameId, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return { frame: this.frames[frameId], parent, depth, time: 0, samples: [], children: null };
  }

  // The widest first.
  children(node) {
    if (node.children) return node.children;
    const byFrame = new Map();
    let child = null;
    for (const sample of node.samples) {
      const at = this.starts[sample] + node.depth;
      if (at >= this.starts[sample + 1]) continue;
      if (child?.frame !== this.frames[this.path[at]]) child = byFrame.get(this.path[at]);
      if (!child) byFrame.set(this.path[at], (child = this.newNode(this.path[at], node)));
      child.samples.push(sample);
      child.time += this.times[sample];
    }
    node.samples = null;
    node.children = [...byFrame.values()].sort((a, b) => b.time - a.time);
    return node.children;
  }

  // Marks the frames that match, and returns the time of the samples that have one.
  search(pattern) {
    for (const frame of this.frames) {
      frame.matches = pattern !== null && [frame.place, ...frame.caption].some((text) => pattern.test(text));
    }
    const matches = Uint8Array.from(this.frames, (frame) => frame.matches);
    let time = 0;
    for (let sample = 0; pattern && sample < this.times.length; sample++) {
      let at = this.starts[sample];
      while (at < this.starts[sample + 1] && !matches[this.path[at]]) at++;
      if (at < this.starts[sample + 1]) time += this.times[sample];
    }
    return time;
  }
}
