// The top of the page that `pyperfd view` serves: the chart on which ranges are chosen, and their profiles are fetched.

import { Brush, placeBand, widened } from "./brush.js";
import { DARK } from "./colours.js";
import { button, element, input, make, menu, refill, swatch } from "./dom.js";
import { formatLength, formatPeriod, printable } from "./format.js";
import { describeSlot, HistoryChart, slotAround } from "./history_chart.js";
import { Profile } from "./profile.js";
import { Resource } from "./resource.js";
import { parseRange, rangeText } from "./state.js";
import { offerTip } from "./tip.js";
/** @import { Overview } from "./history_chart.js" */
/** @import { Page } from "./page.js" */
/** @import { ProfileData } from "./profile.js" */
/** @import { Range, State, Store } from "./state.js" */

/** @typedef {{ profile: ProfileData | null, notes: string[] }} ProfileAnswer */

const SLOTS = 360;
const POLL_EVERY = 3000; // milliseconds
const LATEST = 300; // seconds that are shown until a range is chosen
const SERVICES_IN_LEGEND = 8;

/** These count from a profile's start, so they mean nothing in another. */
const NEW_PROFILE = { time: "", span: "" };

/** @param {Range} range */
const describeRange = (range) => `${formatPeriod(range)} (${formatLength(range[1] - range[0])})`;

/**
 * The profile of a range that has no samples, for comparing with one that has.
 * @param {ProfileData} other
 * @returns {ProfileData}
 */
const emptyLike = (other) => ({ ...other, start: 0, samples: [], charges: [], slices: [], sources: [] });

export class HistoryPanel {
  #store;
  #page;
  #brush;
  #chart = new HistoryChart();
  /** @type {Overview | null} */
  #overview = null;
  /** @type {string[]} */
  #notes = [];
  /** Whether a drag moves the baseline rather than the range. */
  #onBase = false;

  /** @type {Resource<Overview>} */
  #overviews = new Resource((answers) => {
    this.#overview = answers?.[0] ?? this.#overview;
    this.#update();
  });

  /** @type {Resource<ProfileAnswer>} */
  #profiles = new Resource((answers) => {
    this.#showProfiles(answers ?? []);
    this.#update();
  });

  /**
   * @param {Store} store
   * @param {Page} page
   */
  constructor(store, page) {
    this.#store = store;
    this.#page = page;
    this.#brush = new Brush(element("chart"), {
      choose: (range, repeating) => this.#choose(range, repeating),
      click: (time) => this.#overview && this.#choose(slotAround(this.#overview, time), false),
      zoomIn: () => this.#zoomIn(),
      zoomOut: () => this.#zoomOut(),
    });
    this.#connectControls();
    offerTip(element("chart"), (x) =>
      this.#overview?.last ? describeSlot(this.#overview, this.#brush.timeAt(x)) : [],
    );
    store.listen(() => this.#update());
    DARK.addEventListener("change", () => this.#update());
    new ResizeObserver(() => this.#update()).observe(element("chart"));
    setInterval(() => this.#poll(), POLL_EVERY);
  }

  #connectControls() {
    const store = this.#store;
    for (const preset of element("presets").querySelectorAll("button")) {
      preset.addEventListener("click", () => store.go({ window: preset.value }));
    }
    element("window-in").addEventListener("click", () => this.#zoomIn());
    element("window-out").addEventListener("click", () => this.#zoomOut());
    element("mode").addEventListener("change", () => store.go({ mode: menu("mode").value, ...NEW_PROFILE }));
    element("more-services").addEventListener("change", () =>
      store.go({ service: menu("more-services").value, ...NEW_PROFILE }),
    );
    element("compare").addEventListener("click", () => this.#toggleComparison());
    element("latest").addEventListener("click", () => {
      const window = parseRange(store.state.window) ? "" : store.state.window;
      store.go({ window, range: "", base: "", zoom: "", izoom: "", select: "", ...NEW_PROFILE });
    });
    for (const id of ["range", "base"]) {
      element(id).addEventListener("click", () => {
        this.#onBase = id === "base";
        this.#update();
      });
    }
  }

  #poll() {
    const fixed = parseRange(this.#store.state.window);
    const atEnd = !fixed || fixed[1] > (this.#overview?.last ?? 0);
    if (document.hidden || !(atEnd || this.#overviews.problem)) return;
    this.#overviews.expire();
    if (this.#profiles.problem) this.#profiles.expire();
    this.#update();
  }

  /**
   * What the chart shows. Presets count back from the history's end, so they also suit one that is no longer written.
   * @param {Overview} overview
   * @returns {Range}
   */
  #domain({ first, last }) {
    const { window } = this.#store.state;
    const length = /^[1-9]\d{0,8}$/.test(window) ? Number(window) : Math.max(last - first, 1);
    return parseRange(window) ?? [Math.max(last - length, 0), Math.max(last, 1)];
  }

  /**
   * @param {Overview} overview
   * @returns {Range}
   */
  #range({ first, last }) {
    return parseRange(this.#store.state.range) ?? [Math.max(first, last - LATEST), last];
  }

  /**
   * @param {Range} range
   * @param {boolean} repeating
   */
  #choose(range, repeating) {
    const change = { [this.#onBase ? "base" : "range"]: rangeText(range), ...NEW_PROFILE };
    this.#store[repeating ? "adjust" : "go"](change);
  }

  #zoomIn() {
    if (!this.#overview?.last) return;
    const range = this.#range(this.#overview);
    const base = this.#onBase && parseRange(this.#store.state.base);
    this.#store.go({ window: rangeText(base || range), range: rangeText(range) });
  }

  #zoomOut() {
    if (!this.#overview) return;
    this.#store.go({
      window: rangeText(widened(this.#domain(this.#overview), [this.#overview.first, this.#overview.last])),
    });
  }

  /** The baseline starts as the time just before the range, and the next drag moves it. */
  #toggleComparison() {
    if (!this.#overview) return;
    const [since, until] = this.#range(this.#overview);
    this.#onBase = !this.#store.state.base;
    const base = this.#onBase ? rangeText([Math.max(2 * since - until, 0), since]) : "";
    this.#store.go({ range: rangeText([since, until]), base, ...NEW_PROFILE });
  }

  /** @param {ProfileAnswer[]} answers for the range, and then for its baseline */
  #showProfiles(answers) {
    const [after, before] = answers.map((answer) => answer.profile);
    const either = after ?? before;
    this.#notes = [...new Set(answers.flatMap((answer) => answer.notes))];
    if (answers.length && !after) this.#notes.push("There are no samples in this range.");
    if (answers.length > 1 && !before) this.#notes.push("There are no samples in the baseline.");
    if (!either || answers.length === 1) {
      this.#page.show(after ? new Profile(after) : null);
    } else {
      const both = { ...(after ?? emptyLike(either)), before: before ?? emptyLike(either) };
      this.#page.show(new Profile(both), this.#overview?.level || !after || !before ? "amount" : "rate");
    }
  }

  #update() {
    const { state } = this.#store;
    const overview = this.#overview;
    const domain = overview?.last && state.window ? this.#domain(overview) : parseRange(state.window);
    this.#overviews.want("overview", [
      { since: domain?.[0] ?? "", until: domain?.[1] ?? "", slots: SLOTS, mode: state.mode },
    ]);

    if (overview?.last) {
      const range = this.#range(overview);
      // The latest minutes move on, but not from under someone who has begun to look into them.
      if (!state.range && (state.zoom || state.izoom || state.select || state.time || state.span || state.base)) {
        this.#store.adjust({ range: rangeText(range) });
        return;
      }
      const base = parseRange(state.base);
      const queries = (base ? [range, base] : [range]).map(([since, until]) => {
        return { since, until, mode: state.mode, service: state.service };
      });
      this.#onBase &&= base !== null;
      this.#profiles.want("profile", queries, 120);
      this.#renderRanges(overview, range, base);
    }
    if (overview) this.#renderChart(overview, state);

    const problem = this.#overviews.problem || this.#profiles.problem;
    const waiting = overview && !overview.last ? "The history is empty so far." : this.#profiles.busy && "Loading…";
    element("notes").textContent = printable(problem || waiting || this.#notes.join(" "));
    element("notes").classList.toggle("problem", problem !== "");
    element("profile").ariaBusy = String(this.#profiles.busy);
  }

  /**
   * @param {Overview} overview
   * @param {Range} range
   * @param {Range | null} base
   */
  #renderRanges(overview, range, base) {
    const domain = this.#domain(overview);
    const [moving, resting] = this.#onBase ? [base, range] : [range, base];
    this.#brush.set({ domain, step: 1, range: moving, describe: describeRange });
    placeBand(element("other-band"), domain, resting);
    element("chart").classList.toggle("on-base", this.#onBase);
    element("range").textContent = `${this.#store.state.range ? "Range" : "Latest"}: ${describeRange(range)}`;
    element("base").textContent = base ? `Baseline: ${describeRange(base)}` : "";
    element("range").ariaPressed = String(!this.#onBase);
    element("base").ariaPressed = String(this.#onBase);
    element("base").hidden = !base;
    element("compare").textContent = base ? "Stop comparing" : "Compare";
    element("latest").hidden = !this.#store.state.range;
  }

  /**
   * @param {Overview} overview
   * @param {State} state
   */
  #renderChart(overview, state) {
    element("ranges").hidden = element("plot").hidden = !overview.last;
    for (const preset of element("presets").querySelectorAll("button"))
      preset.ariaPressed = String(preset.value === state.window);
    input("window-out").disabled = !state.window;
    offerOptions(
      menu("mode"),
      overview.modes.map((mode) => [mode, mode]),
      overview.mode,
    );
    menu("mode").hidden = overview.modes.length < 2;

    const services = overview.series.map(({ service }) => service);
    const listed = new Set([...services.slice(0, SERVICES_IN_LEGEND), ...(state.service ? [state.service] : [])]);
    const buttons = [...listed].sort().map((service) => {
      const chosen = service !== "" && service === state.service;
      const choose = () => this.#store.go({ service: chosen ? "" : service, ...NEW_PROFILE });
      const name = make("span", { class: "title" }, printable(service) || "[no service]");
      return button(
        { "data-key": service, "aria-pressed": chosen },
        choose,
        swatch(this.#chart.colourOf(service)),
        name,
      );
    });
    refill(element("services"), buttons);
    const rest = services.filter((service) => !listed.has(service)).sort();
    offerOptions(
      menu("more-services"),
      ["", ...rest].map((each) => [printable(each) || `${rest.length} more`, each]),
      "",
    );
    menu("more-services").hidden = !rest.length;
    if (overview.last) this.#chart.draw(overview, this.#domain(overview), state.service);
  }
}

/**
 * Leaves the options alone if they are the same, since polling would otherwise close an open menu.
 * @param {HTMLSelectElement} select
 * @param {string[][]} options text and value
 * @param {string} value
 */
function offerOptions(select, options, value) {
  const current = [...select.options].map((option) => option.value);
  if (current.join("\n") !== options.map(([, each]) => each).join("\n")) {
    refill(
      select,
      options.map(([text, each]) => new Option(text, each)),
    );
  }
  if (select.value !== value) select.value = value;
}
