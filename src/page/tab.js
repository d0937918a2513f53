// The tab's title and icon, which are all that shows of a page in the background.
import { isTrouble } from "./diagnosis.js";
import { capitalized, conditionOf, dotted, runName } from "./format.js";
import { hasJobEnded } from "./header.js";
import { isCollector, jobDiagnosis, jobRunId, state } from "./state.js";
import { toneOf } from "./widgets.js";

/** @type {Record<string, string>} */
const ICONS = { bad: "page/alarm.svg", warn: "page/caution.svg" };

/** A job that is in trouble comes before any other run that its sidecar keeps. */
function subject() {
  const diagnosis = jobDiagnosis();
  const run = state.open?.head;
  if (diagnosis && (isTrouble(diagnosis) || !run || run.id === jobRunId()))
    return { condition: diagnosis.state, name: diagnosis.job };
  if (run) return { condition: conditionOf(run), name: runName(run) };
  return { condition: "", name: isCollector() && "Jobs" };
}

export function labelTab() {
  const { condition, name } = subject();
  const title = dotted(
    state.outage && !hasJobEnded() && "Offline",
    capitalized(condition),
    name,
    "rollcall",
  );
  if (title === document.title) return;
  document.title = title;
  const icon = ICONS[toneOf(condition)] ?? (state.outage ? ICONS.warn : "page/icon.svg");
  document.querySelector("link[rel=icon]")?.setAttribute("href", icon);
}
