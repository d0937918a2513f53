// One attempt of a run, and its workers a page at a time.
import { h } from "./dom.js";
import { refresh } from "./feeds.js";
import { attemptName, statusWord, counted, dotted, isFinal, lifetime, whole } from "./format.js";
import { jobRunId, state, update } from "./state.js";
import { badge, detailText, paged, searchBox, table, toneOf } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { OpenRun } from "./state.js" */
/** @import { Attempt, Run, Worker } from "./types.js" */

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
          `${attemptName(attempt, i)}: ${statusWord(attempt.status)}`,
        ),
      ),
    )
  );
}

/**
 * An attempt that has ended lists all of its workers as dead, though some may still hold their GPUs.
 * The roster knows. Without one, their status is not known until the run has ended.
 * @param {OpenRun} open
 * @param {Run} run
 * @param {Attempt} attempt
 * @returns {Worker[]}
 */
function workersOf(open, run, attempt) {
  const { workers } = attempt;
  const diagnosis = open.diagnosis.value;
  if (
    !diagnosis ||
    !isFinal(attempt.status) ||
    isFinal(run.status) ||
    attempt !== run.attempts.at(-1)
  )
    return workers;
  const roster = run.id === jobRunId() ? state.roster.value : null;
  if (!roster) return workers.map((worker) => ({ ...worker, status: null }));
  const atWork = new Set(
    roster.members
      .filter((one) => one.state === "present" && !one.is_waiting)
      .map((one) => one.rank),
  );
  const hasDied = diagnosis.cause?.kind !== "hang";
  return workers.map((worker) => {
    const member = workers.length === roster.expected ? worker.world_rank : worker.node_rank;
    const isAlive = atWork.has(member) && !(hasDied && diagnosis.cause?.rank === worker.world_rank);
    return { ...worker, status: isAlive ? "ALIVE" : "DEAD" };
  });
}

/**
 * @param {OpenRun} open
 * @param {Run} run
 * @param {number} now
 */
export function workersView(open, run, now) {
  const attempt = open.shownAttempt;
  if (!attempt) return null;
  const { status_detail: detail } = attempt;
  const workers = workersOf(open, run, attempt);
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
        dotted(
          counted(workers.length, "worker"),
          workers.some(({ status }) => status) && `${whole(alive)} alive`,
          lifetime(attempt, now),
        ),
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
