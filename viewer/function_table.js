// The table of functions, and beside it the callers and callees of the chosen one.

import { kindColour } from "./colours.js";
import { describeChange } from "./describe.js";
import { button, element, make, refill, swatch, walkWithArrows } from "./dom.js";
import { formatChange, formatCount, formatGrowth, formatShare, formatValue } from "./format.js";
import { amountBar, frameName, listRow } from "./lists.js";
import { memo } from "./memo.js";
import { queryFor } from "./query.js";
import { frameTotals, magnitude, neighboursOf } from "./totals.js";
/** @import { Child } from "./dom.js" */
/** @import { State, Store } from "./state.js" */
/** @import { View } from "./view.js" */

/** @typedef {ReturnType<typeof frameTotals>[number]} FunctionRow */
/** @typedef {{ key: string, title: string, rank: (row: FunctionRow) => number, cell: (row: FunctionRow) => Child[] }} Column */

const PAGE_OF_ROWS = 200;

/**
 * The columns of figures. The first sorts the table until another is chosen.
 * @param {View} view
 * @param {FunctionRow[]} rows
 * @returns {Column[]}
 */
function columnsOf(view, rows) {
  const { comparing, unit } = view.profile;
  /** @type {Column[]} */
  const columns = /** @type {const} */ (["self", "total"]).map((key) => {
    const largest = rows.reduce((most, row) => Math.max(most, magnitude(row[key])), 0);
    return {
      key,
      title: (key === "self" ? "Self" : "Total") + (comparing ? " change" : ""),
      rank: (row) => magnitude(row[key]),
      cell: ({ frame, [key]: amount }) => {
        if (!amount.value && !amount.before) return [];
        const main = comparing ? formatChange(amount, unit) : formatValue(amount.value, unit);
        const share = comparing ? formatGrowth(amount) : formatShare(amount.value, view.scope.total.value);
        return [main, make("span", { class: "share" }, share), amountBar(view, frame, amount, largest)];
      },
    };
  });
  for (const side of comparing ? /** @type {const} */ (["before", "value"]) : []) {
    const [key, title] = side === "before" ? ["before", "Total before"] : ["after", "Total after"];
    columns.push({ key, title, rank: (row) => row.total[side], cell: (row) => [formatValue(row.total[side], unit)] });
  }
  return columns;
}

export class FunctionTable {
  #store;
  #limit = PAGE_OF_ROWS;
  #totals = memo(frameTotals);
  #neighbours = { callers: memo(neighboursOf), callees: memo(neighboursOf) };
  #reveal = memo((/** @type {string} */ token) => {
    if (token) element("table-body").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  });

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    for (const id of ["table-body", "callers", "callees"]) walkWithArrows(element(id));
  }

  /** @param {View} view */
  render(view) {
    const all = this.#totals(view.scope);
    const columns = columnsOf(view, all);
    const asked = view.state.sort.replace(/^-/, "");
    const key = asked === "name" ? asked : (columns.find((column) => column.key === asked) ?? columns[0]).key;
    const reversed = view.state.sort.startsWith("-");
    const rows = sortedRows(
      view,
      all,
      columns.find((column) => column.key === key),
    );
    if (reversed) rows.reverse();
    const chosen = all.find((row) => row.frame.token === view.state.fn) ?? rows.at(0);

    const headings = [...columns, { key: "name", title: "Function" }].map((column) => {
      const sort = column.key === key && !reversed ? `-${key}` : column.key;
      const heading = make("th", { scope: "col", class: column.key });
      heading.append(button({ "data-key": column.key }, () => this.#store.go({ sort }), column.title));
      if (column.key === key) heading.ariaSort = reversed === (key === "name") ? "descending" : "ascending";
      return heading;
    });
    refill(element("table-head"), headings);
    const shown = rows.filter((row, index) => index < this.#limit || row === chosen);
    refill(
      element("table-body"),
      shown.map((row) => this.#row(row, columns, row === chosen)),
    );
    // Tab stops at one row, and the arrows go on from there.
    const stop = element("table-body").querySelector(".chosen button") ?? element("table-body").querySelector("button");
    stop?.setAttribute("tabindex", "0");
    this.#reveal(view.state.fn);

    const showMore = () => {
      this.#limit += PAGE_OF_ROWS;
      this.render(view);
    };
    const rest = rows.length - shown.length;
    refill(element("table-end"), [
      rest > 0 &&
        button({ class: "plain", "data-key": "more" }, showMore, `Show more of the other ${formatCount(rest)}`),
      !rows.length && "No function matches the search.",
    ]);
    this.#renderNeighbours(view, chosen);
  }

  /**
   * @param {FunctionRow} row
   * @param {Column[]} columns
   * @param {boolean} chosen
   */
  #row(row, columns, chosen) {
    const { frame } = row;
    const attributes = { "data-key": frame.token, "aria-pressed": chosen, tabindex: -1 };
    const name = make("button", attributes, swatch(kindColour(frame.kind)), frameName(frame));
    const cells = columns.map((column) => make("td", { class: column.key }, ...column.cell(row)));
    const made = make("tr", { class: chosen ? "chosen" : "" }, ...cells, make("th", { scope: "row" }, name));
    made.addEventListener("click", () => this.#store.go({ fn: frame.token }));
    return made;
  }

  /**
   * @param {View} view
   * @param {FunctionRow | undefined} row
   */
  #renderNeighbours(view, row) {
    element("neighbours").hidden = !row;
    if (!row) return;
    const { frame, self, total } = row;
    const { comparing, unit } = view.profile;
    const figures = comparing
      ? describeChange(total, unit)
      : `${formatValue(total.value, unit)}, self ${formatValue(self.value, unit)}`;
    /** @type {(text: string, change: Partial<State>, focus: string) => HTMLElement} */
    const link = (text, change, focus) => {
      const follow = () => {
        this.#store.go(change);
        element(focus).focus({ preventScroll: true });
      };
      return button({ class: "plain", "data-key": text }, follow, text);
    };
    refill(element("function"), [
      make("h2", {}, frameName(frame)),
      make("p", { class: "note" }, figures),
      link("Show in graph", { tab: "", q: queryFor(frame) }, "graph"),
      view.profile.hasLinesOf(frame) && link("Source", { tab: "source", line: frame.token }, "source-tab"),
    ]);
    for (const id of /** @type {const} */ (["callers", "callees"])) {
      const totals = this.#neighbours[id](view.scope, frame, id === "callers" ? -1 : 1);
      const largest = Math.max(magnitude(total), totals.length && magnitude(totals[0][1]));
      const items = totals.slice(0, PAGE_OF_ROWS).map(([other, amount]) => {
        const action = () => this.#store.go({ fn: other.token });
        return listRow(view, { frame: other, amount, action }, amountBar(view, other, amount, largest));
      });
      refill(element(id), items.length ? items : [make("li", { class: "note" }, "None")]);
    }
  }
}

/**
 * Those that the search finds, the largest first, or by name if there is no column.
 * @param {View} view
 * @param {FunctionRow[]} rows
 * @param {Column | undefined} column
 */
function sortedRows({ matches }, rows, column) {
  const kept = rows.filter((row) => !matches || matches.functions.has(row.frame));
  if (column) return kept.sort((a, b) => column.rank(b) - column.rank(a) || b.total.value - a.total.value);
  const { compare } = new Intl.Collator("en");
  return kept.sort((a, b) => compare(a.frame.caption[0], b.frame.caption[0]));
}
