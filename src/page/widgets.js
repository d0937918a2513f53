// Small pieces that several views use.
import { h } from "./dom.js";
import { conditionOf, gist, statusWord, whole } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { RunHead } from "./types.js" */

/** @type {Record<string, string>} A tone has a colour and a shape; see marks.css. */
const TONES = {
  RUNNING: "active",
  ALIVE: "active",
  PRESENT: "active",
  FINISHED: "done",
  ERRORED: "bad",
  FAILED: "bad",
  RESTARTING: "warn",
  RESIZING: "warn",
  LOST: "warn",
  ABORTED: "off",
  DEAD: "off",
  LEFT: "off",
  LIVE: "active",
  SLOW: "warn",
  STALLED: "warn",
  STOPPED: "off",
  CAUSE: "cause",
  VICTIM: "victim",
  SLOWEST: "slowest",
};

/** @param {string | null} status Of a run, an attempt, a worker, a diagnosis or a member. */
export const toneOf = (status) => TONES[status?.toUpperCase() ?? ""] ?? "waiting";

/** @param {string | null} status */
export const mark = (status) => h("span.mark", { class: toneOf(status), "aria-hidden": "true" });

/** @param {string | null} status */
export const badge = (status) =>
  h("span.badge", { class: toneOf(status) }, mark(status), statusWord(status));

/**
 * @param {RunHead} run
 * @param {number} percent
 */
export const progressBar = (run, percent) =>
  h("progress", {
    class: toneOf(conditionOf(run)),
    max: 100,
    value: percent,
    "aria-label": "Progress",
  });

/**
 * Those with no value are left out.
 * @param {string} kind A class.
 * @param {[string, Child][]} pairs
 */
export const facts = (kind, pairs) =>
  h(
    "dl",
    { class: kind },
    pairs.map(
      ([label, value]) =>
        (value || value === 0) && h("div", { key: label }, h("dt", {}, label), h("dd", {}, value)),
    ),
  );

/**
 * @param {string} label
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export const table = (label, headings, rows) =>
  h(
    "div.scroller",
    { tabindex: 0, role: "group", "aria-label": label },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          headings.map((heading) => h("th", { scope: "col" }, heading)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((cells) =>
          h(
            "tr",
            {},
            cells.map((cell) => h("td", {}, cell)),
          ),
        ),
      ),
    ),
  );

/**
 * A long text, such as a traceback, is folded behind the line that sums it up.
 * @param {string | null | undefined} detail
 * @param {string} tone
 */
export function detailText(detail, tone) {
  if (!detail?.trim()) return null;
  const summary = gist(detail);
  if (summary === detail.trim()) return h("p.detail", { class: tone }, summary);
  return h(
    "details.detail",
    { class: tone },
    h("summary", {}, summary),
    h("pre", { tabindex: 0 }, detail),
  );
}

/**
 * @param {number} total
 * @param {number} size Of a page.
 * @param {number} wanted The page that the reader was on, which may be gone.
 * @param {(page: number) => void} turnTo
 */
export function paged(total, size, wanted, turnTo) {
  const lastPage = Math.max(0, Math.ceil(total / size) - 1);
  const page = Math.min(wanted, lastPage);
  const start = page * size;
  const end = Math.min(total, start + size);
  // A disabled button would drop the keyboard's focus.
  /** @type {(label: string, target: number) => Child} */
  const button = (label, target) =>
    h("button", { "aria-disabled": String(target === page), onclick: () => turnTo(target) }, label);
  const controls =
    lastPage > 0 &&
    h(
      "div.pager",
      {},
      h("span.quiet", {}, `${whole(start + 1)}–${whole(end)} of ${whole(total)}`),
      button("First", 0),
      button("Previous", Math.max(0, page - 1)),
      button("Next", Math.min(lastPage, page + 1)),
      button("Last", lastPage),
    );
  return { start, end, controls };
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} search
 */
export const searchBox = (label, value, search) =>
  h("input", {
    type: "search",
    value,
    placeholder: label,
    "aria-label": label,
    oninput: (event) => search(event.target.value),
  });
