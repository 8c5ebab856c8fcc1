// The header, which says what the profile is, and the footer, with the selected frame and the legend.

import { changeColour, kindColour, kindTitle } from "./colours.js";
import { describeAmount, describeChange } from "./describe.js";
import { programOf } from "./dimensions.js";
import { element, make, refill, swatch } from "./dom.js";
import { formatLength, formatMoment, formatShare, formatValue } from "./format.js";
import { KINDS } from "./frames.js";
import { memo } from "./memo.js";
import { SLICE } from "./profile.js";
import { totalsBy } from "./totals.js";
/** @import { Profile, ProfileData } from "./profile.js" */
/** @import { Scope } from "./totals.js" */
/** @import { View } from "./view.js" */

const LEAST_GAP = 10; // seconds

/** @param {Profile} profile */
function overallOf({ samples }) {
  /** @type {Map<string, number>} */
  const programs = new Map();
  let total = 0;
  for (const { process, value, before } of samples) {
    if (before) continue;
    programs.set(programOf(process), (programs.get(programOf(process)) ?? 0) + value);
    total += value;
  }
  return { total, busiest: [...programs].sort((a, b) => b[1] - a[1]).at(0)?.[0] };
}

/**
 * In seconds. A file cannot tell a time that was not recorded from one in which nothing ran.
 * @param {ProfileData} data
 */
function longestSilence({ slices }) {
  const starts = Array.from({ length: slices.length / SLICE.size }, (_, i) => i * SLICE.size + SLICE.start);
  let [longest, end] = [0, NaN];
  for (const at of starts.sort((a, b) => slices[a] - slices[b])) {
    longest = Math.max(longest, slices[at] - end || 0);
    end = Math.max(end || 0, slices[at] + slices[at - SLICE.start + SLICE.length]);
  }
  return Math.round(longest / 1e6);
}

/**
 * "5 min (1 min recorded)"
 * @param {ProfileData} data
 */
function describeDuration(data) {
  const seconds = data.duration / 1e9;
  const recorded = Math.round((data.recorded ?? data.duration) / 1e9);
  const silence = data.recorded === undefined ? longestSilence(data) : 0;
  if (seconds - recorded > 1) return `${formatLength(seconds)} (${formatLength(recorded)} recorded)`;
  return formatLength(seconds) + (silence >= LEAST_GAP ? ` (no samples for ${formatLength(silence)})` : "");
}

export class Summary {
  #durations = memo((/** @type {Profile} */ { info }) =>
    (info.before ? [info.before, info] : [info]).map(describeDuration).join(" → "),
  );
  #overall = memo(overallOf);
  #kinds = memo((/** @type {Scope} */ scope) => new Map(totalsBy(scope, (sample) => sample.kind)));

  /** @param {View} view */
  render(view) {
    this.#renderHeader(view);
    this.#renderLegend(view);
    const { profile, selected, total } = view;
    const { frame } = selected;
    refill(element("details"), [
      total.size > 0 &&
        make("span", { class: "title", title: frame.location }, make("b", {}, frame.name), " ", frame.shortLocation),
      make("span", { class: "figures" }, total.size ? describeAmount(view, selected) : "No samples"),
    ]);
    element("to-callers").hidden = frame.kind === "group" || view.state.tab !== "";
    element("to-source").hidden = !profile.hasLinesOf(frame) || view.state.tab !== "";
  }

  /** @param {View} view */
  #renderHeader({ profile, total, factor }) {
    const { title, unit, start, duration, gilOnly, thinned, before } = profile.info;
    const overall = this.#overall(profile);
    const amount = formatValue(total.value, unit);
    const limited = !profile.comparing && Math.round(total.value) < overall.total;
    const facts = [
      factor !== 1 && `the baseline is scaled by ${factor.toPrecision(3)}`,
      [before?.start, start].flatMap((each) => (each ? formatMoment(each / 1e9) : [])).join(" → "),
    ];
    const gilSide = !before || before.gilOnly === gilOnly ? "" : gilOnly ? ", after" : ", before";
    refill(element("about"), [
      make("b", {}, before ? `${title}: ${describeChange(total, unit)}` : limited ? amount : `${amount} of ${title}`),
      limited && ` of ${formatValue(overall.total, unit)} of ${title}`,
      unit === "nanoseconds" && duration > 0 && before?.duration !== 0 && ` in ${this.#durations(profile)}`,
      ...facts.map((fact) => fact && ` · ${fact}`),
      " ",
      (gilOnly || before?.gilOnly) && make("span", { class: "badge" }, `only while holding the GIL${gilSide}`),
      (thinned || before?.thinned) && make("span", { class: "badge" }, "from summaries: rare stacks are estimates"),
    ]);
    document.title = [overall.busiest, title, "pyperfd"].filter(Boolean).join(" · ");
  }

  /** @param {View} view */
  #renderLegend({ profile, scope }) {
    /** @type {[colour: string, text: string][]} */
    const entries = [];
    if (profile.comparing) {
      entries.push(
        [changeColour({ value: 0, before: 1 }), "shrank"],
        [changeColour({ value: 1, before: 1 }), "the same"],
      );
      entries.push([changeColour({ value: 1, before: 0 }), "grew"]);
    }
    for (const kind of profile.comparing || profile.info.mode === "heap" ? [] : KINDS) {
      const amount = this.#kinds(scope).get(kind);
      if (amount)
        entries.push([kindColour(kind), `${kindTitle(kind)} ${formatShare(amount.value, scope.total.value)}`]);
    }
    refill(
      element("legend"),
      entries.map(([colour, text]) => make("span", {}, swatch(colour), text)),
    );
  }
}
