// One run in full.
import { choose } from "./address.js";
import { attemptsView } from "./attempts.js";
import { copyButton } from "./copy.js";
import { diagnosisView, isTrouble } from "./diagnosis.js";
import { h } from "./dom.js";
import {
  QUIET_NS,
  conditionOf,
  dotted,
  duration,
  hasHalted,
  isFinal,
  measure,
  moment,
  percentage,
  runName,
  runTime,
  whole,
} from "./format.js";
import { goodputView } from "./goodput.js";
import { kindName } from "./groups.js";
import { metricsView } from "./plot.js";
import { labelsOf } from "./query.js";
import { settingsView } from "./settings.js";
import { fitsInPath, isLimited, jobDiagnosis, jobRunId, serverNoun, state } from "./state.js";
import { timelineView } from "./timeline.js";
import { badge, detailText, facts, progressBar, toneOf } from "./widgets.js";
import { workersView } from "./workers.js";

/** @import { OpenRun } from "./state.js" */
/** @import { Progress, RunHead } from "./types.js" */

/** The rate is of the past once no report has come for this long, and for this many steps. */
const STALE_SECONDS = 30;
const STALE_STEPS = 3;

/**
 * @param {Progress} progress
 * @param {number} now
 */
const isStale = ({ updated_ns: updated, steps_per_second: pace }, now) =>
  (now - updated) / 1e9 > Math.max(STALE_SECONDS, pace ? STALE_STEPS / pace : 0);

/** @param {number} perSecond */
const rate = (perSecond) =>
  perSecond > 0 && perSecond < 1
    ? `${measure(Number((1 / perSecond).toPrecision(3)))} s/step`
    : `${measure(Number(perSecond.toPrecision(3)))} steps/s`;

/**
 * @param {RunHead} run
 * @param {Progress | null} progress
 * @param {number} now
 */
function progressView(run, progress, now) {
  const { step = null, total_steps: total = null, percent = null } = progress ?? {};
  const isOver = isFinal(run.status) || hasHalted(run);
  const live = isOver ? null : progress;
  const isHalted = ["RESTARTING", "stalled"].includes(conditionOf(run));
  const pace = live && !isHalted && !isStale(live, now) ? live : null;
  return [
    facts("figures", [
      ["Progress", percent !== null && percentage(percent)],
      [
        "Step",
        step !== null && [whole(step), total ? h("span.quiet", {}, ` / ${whole(total)}`) : null],
      ],
      ["Rate", pace && pace.steps_per_second !== null && rate(pace.steps_per_second)],
      ["Time left", pace && pace.seconds_left !== null && duration(pace.seconds_left * 1e9)],
      [isOver ? "Took" : "Elapsed", runTime(run, now)],
      [
        "Last report",
        live &&
          (!pace || now - live.updated_ns > QUIET_NS) &&
          `${duration(now - live.updated_ns)} ago`,
      ],
    ]),
    percent !== null && progressBar(run, percent),
  ];
}

/** Each leads to the runs that have the same. @param {RunHead} run */
function originView(run) {
  const filters = labelsOf(run).map((label) => ["label", label, label]);
  if (run.namespace) filters.unshift(["namespace", run.namespace, `namespace ${run.namespace}`]);
  return (
    filters.length > 0 &&
    h(
      "div.chips",
      {},
      filters.map(([name, value, text]) =>
        h("a.chip", { href: `#${new URLSearchParams({ [name]: value })}` }, text),
      ),
    )
  );
}

/**
 * @param {OpenRun} open
 * @param {RunHead} run
 * @param {number} now
 */
function bodyView(open, run, now) {
  const { record, history, report } = open;
  const progress = open.summary?.progress ?? report.value?.progress ?? null;
  // The sidecar's own job has its diagnosis at the top of the page.
  const above = run.id === jobRunId() ? jobDiagnosis() : null;
  const stored = open.diagnosis.value;
  const own = !above && stored && isTrouble(stored) ? stored : null;
  const summary = (above ?? own)?.summary;
  const isWaiting = above && state.roster.value?.members.some((member) => member.is_waiting);
  const kind = !above && isLimited() && run.diagnosis?.kind;
  const detail = kind ? dotted(kindName(kind), run.diagnosis?.node) : run.status_detail;
  return [
    originView(run),
    detail !== summary && detailText(detail, toneOf(conditionOf(run))),
    !above &&
      !own &&
      !isLimited() &&
      run.status === "ERRORED" &&
      detail &&
      copyButton(detail.trim().split("\n"), run),
    own && diagnosisView(own, 3, run.end_time_ns || now, run),
    progressView(run, progress, now),
    open.goodput.value && goodputView(open.goodput.value),
    record.value && attemptsView(open, record.value, isWaiting ? [] : [summary, detail]),
    progress && metricsView(open, progress.metrics, report.value?.series ?? {}),
    record.value && [
      history.value && timelineView(open, record.value, history.value.history, now),
      workersView(open, record.value, now),
      settingsView(open, record.value),
    ],
  ];
}

/**
 * @param {OpenRun} open
 * @param {number} now
 */
export function runView(open, now) {
  const { record, head: run } = open;
  // Once its reader has touched it, a newer run no longer takes its place.
  const pin = () => choose({ run: open.id });
  return h(
    "article.card",
    { onfocusin: pin, onpointerdown: pin, id: "run", key: open.id },
    h(
      "header",
      {},
      h("h2.title", {}, run ? runName(run) : open.id),
      run && badge(conditionOf(run)),
      run &&
        h(
          "span.quiet",
          {},
          dotted(
            runName(run) !== run.id && run.id,
            run.start_time_ns && `started ${moment(run.start_time_ns)}`,
          ),
        ),
    ),
    run && bodyView(open, run, now),
    !run &&
      isLimited() &&
      h("p.quiet", {}, "This run is not in the list, and its details are private."),
    record.refusal?.status === 404 &&
      h("p.refusal", {}, `The ${serverNoun()} says: ${record.refusal.message}`),
    !fitsInPath(open.id) &&
      h("p.quiet", {}, "A browser cannot ask for this id. Use rollcall status."),
  );
}
