// A run's statuses and attempts along one time axis, and the same as a table.
import { h } from "./dom.js";
import {
  attemptName,
  statusWord,
  conditionOf,
  counted,
  duration,
  hasHalted,
  isFinal,
  moment,
} from "./format.js";
import { update } from "./state.js";
import { badge, detailText, mark, table, toneOf } from "./widgets.js";

/** @import { OpenRun } from "./state.js" */
/** @import { HistoryEntry, Run } from "./types.js" */

const MOST_ATTEMPT_LANES = 8;

/** In percent of the axis: the least in which a brief status can be seen. */
const NARROWEST = 0.6;

/**
 * @param {string} label
 * @param {HistoryEntry[]} entries
 * @param {number} start
 * @param {number} end
 */
function lane(label, entries, start, end) {
  const latest = entries.at(-1);
  /** @param {number} time */
  const place = (time) => ((100 - NARROWEST) * (time - start)) / (end - start || 1);
  const spans = entries.map(({ status, time_ns: from }, i) => {
    const until = isFinal(status) ? from : (entries[i + 1]?.time_ns ?? end);
    const width = Math.max(0, place(until) - place(from)) + NARROWEST;
    return { status, x: place(from), width };
  });
  // The brief ones go on top, or a minute's restart would vanish in a day's run.
  const bars = spans
    .sort((a, b) => b.width - a.width)
    .map(({ status, x, width }) =>
      h("rect", { class: toneOf(status), x: `${x}%`, width: `${width}%`, height: "100%" }),
    );
  const story = entries.map((entry) => statusWord(entry.status)).join(", then ");
  return (
    latest &&
    h(
      "div.lane",
      { key: label, title: story },
      h("span", {}, label),
      h("svg", { role: "img", "aria-label": story }, bars),
      h("span", {}, mark(latest.status), statusWord(latest.status)),
    )
  );
}

/**
 * A job that has failed is not restarting until something restarts it.
 * @param {HistoryEntry} entry
 * @param {HistoryEntry[]} all
 * @param {OpenRun} open
 */
function asShown(entry, all, { head }) {
  const isLatest =
    head && hasHalted(head) && entry === all.findLast((each) => each.attempt_id === null);
  return isLatest ? { ...entry, status: conditionOf(head) } : entry;
}

/**
 * @param {OpenRun} open
 * @param {Run} run
 * @param {HistoryEntry[]} recorded
 * @param {number} now
 */
export function timelineView(open, run, recorded, now) {
  if (!recorded.length) return null;
  const history = recorded.map((entry) => asShown(entry, recorded, open));
  const start = history[0].time_ns;
  const end = Math.max(history[history.length - 1].time_ns, isFinal(run.status) ? 0 : now);
  /** @type {Map<string | null, string>} */
  const labels = new Map(
    run.attempts.map((attempt, i) => [attempt.attempt_id, attemptName(attempt, i)]),
  );
  const laneIds = [null, ...[...labels.keys()].slice(-MOST_ATTEMPT_LANES)];
  /** @param {string | null} id */
  const labelOf = (id) => labels.get(id) ?? id ?? "Run";

  return h(
    "section",
    { id: "timeline" },
    h("h3", {}, "Timeline"),
    laneIds.map((id) =>
      lane(
        labelOf(id),
        history.filter((entry) => entry.attempt_id === id),
        start,
        end,
      ),
    ),
    h(
      "div.lane",
      {},
      h("span"),
      h(
        "div.axis",
        {},
        h("span", {}, moment(start)),
        h("span", {}, isFinal(run.status) ? moment(end) : "now"),
      ),
    ),
    h(
      "details",
      { ontoggle: (event) => update(open, { showsHistory: event.target.open }) },
      h("summary", {}, counted(history.length, "change")),
      open.showsHistory &&
        table(
          "History",
          ["Time", "After", "Of", "Status", "Detail"],
          history.map((entry) => [
            moment(entry.time_ns),
            duration(entry.time_ns - start),
            labelOf(entry.attempt_id),
            badge(entry.status),
            detailText(entry.status_detail, "plain"),
          ]),
        ),
    ),
  );
}
