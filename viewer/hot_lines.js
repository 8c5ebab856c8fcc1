// The user's own hottest lines. Beside the graph one is shown there, and beside the source it is scrolled to.

import { kindColour } from "./colours.js";
import { bar, element, make, refill, walkWithArrows } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { amountBar, listRow } from "./lists.js";
import { memo } from "./memo.js";
import { queryFor } from "./query.js";
import { charge, lineTotals, magnitude, mainCallee, nothing, totalsBy } from "./totals.js";
/** @import { Amount } from "./format.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Store } from "./state.js" */
/** @import { Activity, ChargedLine, Scope } from "./totals.js" */
/** @import { View } from "./view.js" */

const HOT_LINES = 40;

/** @type {Activity[]} */
export const ACTIVITIES = ["python", "native", "wait"];

/**
 * @param {ChargedLine} line
 * @param {number} largest
 */
export const activityBar = ({ activities }, largest) =>
  bar(ACTIVITIES.map((activity) => [activities[activity] / largest, kindColour(activity)]));

/**
 * Idle threads would bury all else, so they are set aside unless they are all there is.
 * @param {Scope} scope
 * @param {boolean} byLine
 */
function rankLines(scope, byLine) {
  const { profile, weights } = scope;
  const samples = scope.samples.filter((index) => !profile.samples[index].idle);
  const total = nothing();
  for (const index of samples) charge(total, profile.samples[index], weights[index]);
  const ranked = samples.length ? { ...scope, samples, total } : scope;
  const lines = lineTotals(ranked, byLine);
  return {
    ranked,
    lines: lines.slice(0, HOT_LINES).map((line) => ({ ...line, callee: mainCallee(scope, line) })),
    hasOwn: lines.some(({ frame }) => frame.kind !== "marker"),
    idle: scope.total.value - ranked.total.value,
  };
}

/**
 * For a profile without any code of the user's. Of a heap's paths it is the first name that holds the memory.
 * @param {Scope} scope
 */
function rankFunctions(scope) {
  const { profile, stacks } = scope;
  const end = profile.info.mode === "heap" ? 0 : -1;
  return totalsBy(scope, ({ stack }) => profile.frames.all[stacks.get(stack).at(end) ?? 0].whole).slice(0, HOT_LINES);
}

/**
 * @param {View} view
 * @param {Amount} amount
 */
const figuresOf = ({ profile }, { before, value }) =>
  (profile.comparing ? [before, value] : [value]).map((each) => formatValue(each, profile.unit)).join(" → ");

export class HotLines {
  #store;
  #lines = memo(rankLines);
  #functions = memo(rankFunctions);

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    walkWithArrows(element("hot-list"));
  }

  /** @param {View} view */
  render(view) {
    const { profile, scope, focus, total } = view;
    const byLine = !profile.comparing || view.tree.shape.lines;
    const { ranked, lines, hasOwn, idle } = this.#lines(scope, byLine);
    const owner = hasOwn ? "Your" : "The";
    const things = hasOwn && byLine ? "lines" : profile.info.mode === "heap" ? "holders" : "functions";
    const adjective = profile.unit === "nanoseconds" ? "hottest" : "largest";
    const title = profile.comparing ? `${owner} ${things} that changed most` : `${owner} ${adjective} ${things}`;
    element("hot-title").textContent = title + (focus.size < total.size ? " in the zoom" : "");
    element("hot-note").textContent = `Idle threads, with ${formatShare(idle, focus.value)}, are left out.`;
    element("hot-note").hidden = !hasOwn || idle < 1e-9 * focus.value + 1;
    const [flaw, ...more] = new Set(lines.flatMap(({ frame }) => profile.sourceFlaws.get(frame.place) ?? []));
    element("hot-flaw").textContent = more.length ? `${flaw} Source has notes on other files too.` : (flaw ?? "");
    element("hot-flaw").hidden = !flaw;
    const largest = magnitude(lines[0].amount);
    refill(
      element("hot-list"),
      hasOwn ? lines.map((line) => this.#lineRow({ ...view, scope: ranked }, line, largest)) : this.#functionRows(view),
    );
  }

  /**
   * @param {View} view
   * @param {ChargedLine & { callee: string }} line
   * @param {number} largest
   */
  #lineRow(view, line, largest) {
    const { profile } = view;
    const { frame, amount, callee } = line;
    const text = amount.value > 0 && profile.sourceOf(frame)?.trim();
    const flaw = profile.sourceFlaws.get(frame.place);
    const note = figuresOf(view, amount) + (callee && `, mostly ${callee}`);
    return listRow(
      view,
      { frame, amount, ...this.#choice(view, frame) },
      text && make("code", flaw ? { title: `${text}\n${flaw}`, class: "doubtful" } : { title: text }, text),
      profile.comparing ? amountBar(view, frame, amount, largest) : activityBar(line, largest),
      make("span", { class: "note", title: note }, note),
    );
  }

  /** @param {View} view */
  #functionRows(view) {
    const totals = this.#functions(view.scope);
    return totals.map(([frame, amount]) => {
      const row = { frame, amount, ...this.#choice(view, frame) };
      const note = make("span", { class: "note" }, figuresOf(view, amount));
      return listRow(view, row, amountBar(view, frame, amount, magnitude(totals[0][1])), note);
    });
  }

  /**
   * @param {View} view
   * @param {Frame} frame
   */
  #choice({ state }, frame) {
    const line = frame.token;
    if (state.tab === "source") return { pressed: state.line === line, action: () => this.#store.go({ line }) };
    const q = queryFor(frame);
    const pressed = state.q === q;
    return { pressed, action: () => this.#store.go(pressed ? { q: "" } : { q, line, fn: frame.whole.token }) };
  }
}
