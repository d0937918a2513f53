// One run in full.
import { refusalView } from "./access.js";
import { h } from "./dom.js";
import {
  QUIET_NS,
  dotted,
  duration,
  isFinal,
  lifetime,
  measure,
  moment,
  percentage,
  runName,
  whole,
} from "./format.js";
import { metricsView } from "./plot.js";
import { fitsInPath, runLink } from "./state.js";
import { timelineView } from "./timeline.js";
import { badge, detailText, facts, progressBar, toneOf } from "./widgets.js";
import { workersView } from "./workers.js";

/** @import { OpenRun } from "./state.js" */
/** @import { Progress, RunHead } from "./types.js" */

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
  const live = isFinal(run.status) ? null : progress;
  const pace = run.status === "RESTARTING" ? null : live;
  return [
    facts("figures", [
      ["Progress", percent !== null && percentage(percent)],
      [
        "Step",
        step !== null && [whole(step), total ? h("span.quiet", {}, ` / ${whole(total)}`) : null],
      ],
      ["Rate", pace && pace.steps_per_second !== null && rate(pace.steps_per_second)],
      ["Time left", pace && pace.seconds_left !== null && duration(pace.seconds_left * 1e9)],
      [isFinal(run.status) ? "Took" : "Elapsed", lifetime(run, now)],
      [
        "Last report",
        live && now - live.updated_ns > QUIET_NS && `${duration(now - live.updated_ns)} ago`,
      ],
    ]),
    percent !== null && progressBar(run, percent),
  ];
}

/**
 * @param {OpenRun} open
 * @param {number} now
 */
export function runView(open, now) {
  const { record, history, report } = open;
  // Once its reader has touched it, a newer run no longer takes its place.
  const pin = () => window.history.replaceState(null, "", runLink(open.id));
  // A caller with no token may have the summary alone.
  const run = open.summary ?? record.value;
  const progress = open.summary?.progress ?? report.value?.progress ?? null;
  return h(
    "article.card",
    {
      onfocusin: pin,
      onpointerdown: pin,
      id: "run",
      key: open.id,
      "aria-busy": String(!record.value && !record.refusal),
    },
    h(
      "header",
      {},
      h("h2.title", {}, run ? runName(run) : open.id),
      run && badge(run.status),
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
    run && detailText(run.status_detail, toneOf(run.status)),
    run && progressView(run, progress, now),
    progress && metricsView(open, progress.metrics, report.value?.series ?? {}),
    record.refusal && refusalView(record.refusal, "This run's details"),
    !fitsInPath(open.id) &&
      h("p.quiet", {}, "A browser cannot ask for this id. Use rollcall status."),
    record.value && history.value && timelineView(open, record.value, history.value.history, now),
    record.value && workersView(open, record.value, now),
  );
}
