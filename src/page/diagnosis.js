// One diagnosis: whether the job is well; if not, who broke it and how; and what to do next.
import { copyButton } from "./copy.js";
import { h } from "./dom.js";
import { capitalized, dotted, duration, whole } from "./format.js";
import { diagnosisLines, groupFacts, kindName, nextStep, summaryOf, who } from "./groups.js";
import { state } from "./state.js";
import { badge, facts, mark, toneOf } from "./widgets.js";

/** @import { RunName } from "./copy.js" */
/** @import { Child } from "./dom.js" */
/** @import { Diagnosis, Group } from "./types.js" */

/** @type {Record<string, string>} */
const ACTIONS = { fix: "Fix the program.", retry: "Retry.", replace_node: "Replace the node." };

/** @param {{state: string}} diagnosis */
export const isTrouble = (diagnosis) =>
  ["slow", "stalled", "failed", "stopped"].includes(diagnosis.state);

/**
 * @param {string} label
 * @param {Child} caption
 * @param {Child} lines
 */
const panel = (label, caption, lines) =>
  h(
    "figure.panel",
    { key: label },
    h("figcaption", {}, caption),
    h("div.lines", { tabindex: 0, role: "group", "aria-label": label }, h("pre", {}, lines)),
  );

/**
 * Beside another stack, the frames that the two share recede.
 * @param {Group} group
 * @param {Group | null} [other]
 */
function stackPanel(group, other) {
  const stack = group.stack ?? [];
  const parting = stack.findIndex((frame, i) => frame !== other?.stack?.[i]);
  const frames = stack.map((frame, i) =>
    h(i === stack.length - 1 ? "mark" : i < parting ? "span.quiet" : "span", {}, `${frame}\n`),
  );
  const role = group.role === "victim" ? "victim" : "cause";
  const caption = other
    ? [mark(role), h("strong", {}, who(group)), role === "victim" && "waiting"]
    : "Stack";
  return stack.length > 0 && panel(`Stack of the ${role}`, caption, frames);
}

/** @param {Group} group */
function outputPanel({ output, line }) {
  const lines = output?.trimEnd().split("\n") ?? [];
  return (
    output?.trim() &&
    panel(
      "Output",
      "Output",
      lines.map((text) => h(line && text.includes(line) ? "mark" : "span", {}, `${text}\n`)),
    )
  );
}

/**
 * @param {Group} group
 * @param {Group | null} [waiters] Their stack goes beside the group's own.
 */
const evidenceView = (group, waiters) => [
  group.line && h("p.error-line", {}, h("code", {}, group.line)),
  h(
    "div.panels",
    {},
    stackPanel(group, waiters),
    waiters && stackPanel(waiters, group),
    outputPanel(group),
  ),
];

/**
 * @param {Group} group
 * @param {boolean} isUnfolded
 */
function otherGroupView(group, isUnfolded) {
  const heading = [
    mark(group.role === "victim" ? "victim" : "failed"),
    h("strong", {}, kindName(group.kind)),
    h(
      "span.quiet",
      {},
      dotted(who(group), group.count > 2 && `${whole(group.count)} in all`, group.node),
    ),
  ];
  const hasWords = group.line || group.output || group.stack?.length;
  return hasWords
    ? h(
        "details.group",
        { class: group.role, open: isUnfolded },
        h("summary", {}, heading),
        evidenceView(group),
      )
    : h("p.group", {}, heading);
}

/** Such as a GPU that is throttled, a link that is down, or a node that differs. @param {Diagnosis} diagnosis */
const notesView = ({ notes = [], summary }) =>
  notes
    .filter(({ text }) => text && !summary?.includes(text))
    .map(({ text }) => h("p.note.quiet", {}, text));

/**
 * All but the summary. Where the cause held others up, their stack goes beside its own.
 * @param {Diagnosis} diagnosis
 */
function findings(diagnosis) {
  const { cause, others, advice, confidence } = diagnosis;
  const isHoldUp =
    cause && (["hang", "mismatch", "suspended"].includes(cause.kind) || !cause.output);
  const waiters = others.find(({ kind, stack }) => isHoldUp && kind === "waiting" && stack?.length);
  const folded = others.filter((group) => group !== waiters);
  return [
    cause && [
      facts("figures small", [
        ...groupFacts(cause),
        ["Confidence", confidence && capitalized(confidence)],
      ]),
      evidenceView(cause, waiters),
    ],
    (cause || advice) &&
      facts("pairs advice", [
        ["How we know", cause?.evidence?.join(" ")],
        ["What to do", cause && nextStep(cause)],
        ["Advice", advice && `${ACTIONS[advice.action]} ${advice.why ?? ""}`],
      ]),
    notesView(diagnosis),
    folded.length > 0 &&
      h(
        "div.groups",
        {},
        folded.map((group) => otherGroupView(group, !cause)),
      ),
  ];
}

/**
 * The job last moved when the last of its ranks did.
 * @param {Diagnosis} diagnosis
 * @param {number} now
 */
function stalledFor({ cause, others }, now) {
  const since = Math.max(...[cause, ...others].map((group) => group?.time_ns ?? 0));
  return since > 0 && h("strong.stalled-for", {}, `for ${duration(now - since)}`);
}

/**
 * @param {Diagnosis} diagnosis
 * @param {2 | 3} level Of its heading.
 * @param {number} now Or when the run ended, if it has.
 * @param {RunName} run
 */
export function diagnosisView(diagnosis, level, now, run) {
  const isStale = state.outage && !diagnosis.is_final;
  const summary = h(
    `h${level}.summary`,
    {},
    isStale && "When last heard of: ",
    summaryOf(diagnosis),
  );
  if (!isTrouble(diagnosis))
    return [h("header.well", {}, badge(diagnosis.state), summary), notesView(diagnosis)];
  const mayChange = diagnosis.state === "failed" && !diagnosis.is_final;
  return h(
    "div.diagnosis",
    { class: toneOf(diagnosis.state) },
    h(
      "header",
      {},
      badge(diagnosis.state),
      diagnosis.state === "stalled" && stalledFor(diagnosis, now),
      h(
        "span.name.quiet",
        {},
        dotted(
          diagnosis.attempt > 0 && `attempt ${diagnosis.attempt}`,
          mayChange && "evidence is still coming in",
        ),
      ),
      copyButton(diagnosisLines(diagnosis), run),
    ),
    summary,
    findings(diagnosis),
  );
}

/**
 * For a place that has given the summary already.
 * @param {Diagnosis} diagnosis
 * @param {RunName} run
 */
export const findingsView = (diagnosis, run) =>
  h(
    "div.diagnosis",
    { class: toneOf(diagnosis.state) },
    findings(diagnosis),
    copyButton(diagnosisLines(diagnosis), run),
  );
