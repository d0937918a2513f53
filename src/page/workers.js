// One attempt of a run, and its workers a page at a time.
import { h } from "./dom.js";
import { refresh } from "./feeds.js";
import { statusWord, counted, dotted, isFinal, lifetime, whole } from "./format.js";
import { update } from "./state.js";
import { badge, detailText, paged, searchBox, table, toneOf } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { OpenRun } from "./state.js" */
/** @import { Run, Worker } from "./types.js" */

const WORKERS_IN_PAGE = 16;

/** @type {[string, (worker: Worker) => Child][]} */
const COLUMNS = [
  ["Rank", (worker) => String(worker.world_rank)],
  ["Status", (worker) => worker.status && badge(worker.status)],
  ["Node", (worker) => String(worker.node_rank)],
  ["Local rank", (worker) => String(worker.local_rank)],
  ["Address", (worker) => worker.node_ip],
  ["PID", (worker) => worker.pid || null],
  ["GPUs", (worker) => worker.gpu_ids.join(", ")],
  [
    "Model",
    ({ resources }) =>
      Object.keys(resources?.resources ?? {})
        .find((key) => key.startsWith("accelerator_type:"))
        ?.split(":")[1],
  ],
  ["Log", (worker) => worker.log_file_path && h("code", {}, worker.log_file_path)],
];

/**
 * @param {Worker} worker
 * @param {string} search
 */
const matches = (worker, search) =>
  /^\d+$/.test(search)
    ? worker.world_rank === Number(search)
    : `${worker.node_ip} ${worker.status}`.toLowerCase().includes(search);

/**
 * @param {OpenRun} open
 * @param {Worker[]} workers
 */
function workerTable(open, workers) {
  const search = open.workerSearch.trim().toLowerCase();
  const found = workers.filter((worker) => !search || matches(worker, search));
  found.sort((a, b) => a.world_rank - b.world_rank);
  const page = paged(found.length, WORKERS_IN_PAGE, open.workerPage, (workerPage) =>
    update(open, { workerPage }),
  );
  const shown = found.slice(page.start, page.end);
  const columns = COLUMNS.filter(([, cell]) => shown.some(cell));
  return [
    shown.length
      ? table(
          "Workers",
          columns.map(([heading]) => heading),
          shown.map((worker) => columns.map(([, cell]) => cell(worker))),
        )
      : h("p.quiet", {}, workers.length ? "No worker matches." : "This attempt lists no workers."),
    page.controls,
  ];
}

/**
 * @param {OpenRun} open
 * @param {Run} run
 */
function attemptChooser(open, { attempts }) {
  /** @param {{target: HTMLSelectElement}} event */
  function choose({ target: { selectedIndex } }) {
    const isNewest = selectedIndex === attempts.length - 1;
    update(open, {
      chosenAttemptId: isNewest ? null : attempts[selectedIndex].attempt_id,
      workerPage: 0,
    });
    refresh();
  }
  const shown = open.shownAttempt;
  return (
    attempts.length > 1 &&
    h(
      "select",
      { "aria-label": "Attempt", value: shown?.attempt_id, onchange: choose },
      attempts.map((attempt, i) =>
        h(
          "option",
          { value: attempt.attempt_id },
          `Attempt ${i + 1}: ${statusWord(attempt.status)}`,
        ),
      ),
    )
  );
}

/**
 * @param {OpenRun} open
 * @param {Run} run
 * @param {number} now
 */
export function workersView(open, run, now) {
  const attempt = open.shownAttempt;
  if (!attempt) return null;
  const { workers, status_detail: detail } = attempt;
  const alive = workers.filter((worker) => worker.status === "ALIVE").length;
  return h(
    "section",
    { id: "workers" },
    h(
      "header",
      {},
      h("h3", {}, "Workers"),
      h(
        "span.quiet",
        { title: attempt.attempt_id },
        dotted(counted(workers.length, "worker"), `${whole(alive)} alive`, lifetime(attempt, now)),
      ),
      (workers.length > WORKERS_IN_PAGE || open.workerSearch) &&
        searchBox("Rank, address or status", open.workerSearch, (workerSearch) =>
          update(open, { workerSearch, workerPage: 0 }),
        ),
      attemptChooser(open, run),
    ),
    !isFinal(attempt.status) &&
      detail !== run.status_detail &&
      detailText(detail, toneOf(attempt.status)),
    workerTable(open, workers),
  );
}
