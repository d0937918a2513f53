// Why each earlier attempt of a run ended. Its diagnosis is read once the reader unfolds it.
import { Resource } from "./api.js";
import { findingsView } from "./diagnosis.js";
import { h } from "./dom.js";
import { refresh } from "./feeds.js";
import { attemptName, dotted, gist, isFinal, lifetime, moment } from "./format.js";
import { update } from "./state.js";
import { mark, paged } from "./widgets.js";

/** @import { OpenRun } from "./state.js" */
/** @import { Attempt, Run } from "./types.js" */

const ATTEMPTS_IN_PAGE = 5;

/**
 * @param {OpenRun} open
 * @param {Attempt} attempt
 * @param {Run} run
 */
function attemptView(open, attempt, run) {
  const { attempt_id: id, end_time_ns: end } = attempt;
  const detail = attempt.status_detail ?? "";
  const diagnosis = open.earlierDiagnoses.get(id);
  const took = lifetime(attempt, 0);

  /** @param {{target: HTMLDetailsElement}} event */
  function toggle({ target }) {
    const path = `${open.diagnosis.path}?${new URLSearchParams({ attempt: id })}`;
    if (target.open) open.earlierDiagnoses.set(id, new Resource(path));
    else open.earlierDiagnoses.delete(id);
    refresh();
  }

  return h(
    "details.attempt",
    { key: id, ontoggle: toggle },
    h(
      "summary",
      {},
      mark(attempt.status),
      h("strong", {}, attemptName(attempt, run.attempts.indexOf(attempt))),
      h("span.quiet", {}, dotted(end && moment(end), took && `after ${took}`)),
      h("span.gist", {}, gist(detail)),
    ),
    diagnosis?.value ? findingsView(diagnosis.value, run) : h("pre", { tabindex: 0 }, detail),
  );
}

/**
 * @param {OpenRun} open
 * @param {Run} run
 * @param {(string | null | undefined)[]} told What the page says above, of the latest attempt.
 */
export function attemptsView(open, run, told) {
  const { attempts } = run;
  const ended = attempts
    .filter(({ status, status_detail: detail }) => isFinal(status) && detail?.trim())
    .filter((attempt) => attempt !== attempts.at(-1) || !told.includes(attempt.status_detail))
    .reverse();
  const page = paged(ended.length, ATTEMPTS_IN_PAGE, open.attemptPage, (attemptPage) =>
    update(open, { attemptPage }),
  );
  return (
    ended.length > 0 &&
    h(
      "section",
      { id: "attempts" },
      h("h3", {}, "Past attempts"),
      ended.slice(page.start, page.end).map((attempt) => attemptView(open, attempt, run)),
      page.controls,
    )
  );
}
