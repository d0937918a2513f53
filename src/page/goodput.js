// Where time went: a run's as one bar, and a collector's GPU-hours by team, cause or machine.
import { choose } from "./address.js";
import { h } from "./dom.js";
import { refresh } from "./feeds.js";
import { dotted, duration, measure, percentage } from "./format.js";
import { kindName } from "./groups.js";
import { LOSS_GROUPS, NO_NAMESPACE, chosenLossGroup } from "./query.js";
import { table } from "./widgets.js";

/** @import { Goodput, LossList } from "./types.js" */

/** @param {number} hours */
const gpuHours = (hours) => measure(Number(hours.toPrecision(3)));

/** @param {Goodput} goodput */
export function goodputView({
  goodput,
  wall_seconds: wall,
  productive_seconds: productive,
  lost_seconds: lost,
  gpu_hours_lost: hours,
}) {
  if (goodput === null) return null;
  /** @type {[string, string, number | null][]} */
  const all = [
    ["Productive", "done", productive],
    ["Start-up", "off", lost.start_up],
    ["Stalled", "bad", lost.stalled],
    ["Restarting", "warn", lost.restarting],
    ["Repeated steps", "active", lost.repeated_steps],
  ];
  const parts = all
    .filter(([, , seconds]) => seconds)
    .map(([name, tone, seconds]) => ({
      text: `${name} ${Number(seconds) < 1 ? "<1s" : duration(Number(seconds) * 1e9)}`,
      tone,
      share: (100 * Number(seconds)) / wall,
    }));
  let end = 0;
  return h(
    "section",
    { id: "goodput" },
    h(
      "header",
      {},
      h("h3", {}, "Goodput"),
      h(
        "span.quiet",
        {},
        dotted(percentage(100 * goodput), hours && `${gpuHours(hours)} GPU-hours lost`),
      ),
    ),
    h(
      "svg",
      { "aria-hidden": "true" },
      parts.map(({ tone, share }) =>
        h("rect", {
          class: tone,
          x: `${(end += share) - share}%`,
          width: `${share}%`,
          height: "100%",
        }),
      ),
    ),
    h(
      "ul.legend",
      {},
      parts.map(({ text, tone }) => h("li", {}, h("span.swatch", { class: tone }), text)),
    ),
  );
}

/** @param {{target: HTMLSelectElement}} event */
function chooseGroup({ target }) {
  choose({ by: target.value });
  refresh();
}

/** @param {LossList} list */
export function lossesView({ by, groups }) {
  /** @param {string | null} key */
  function link(key) {
    const text = by === "kind" ? kindName(key ?? "") : (key ?? "(none)");
    const href = `#${new URLSearchParams({ [by]: key ?? NO_NAMESPACE, by })}`;
    return by === "kind" && key === "start_up" ? text : h("a", { href }, text);
  }
  return h(
    "section.card",
    { id: "losses" },
    h(
      "header",
      {},
      h("h2", {}, "Lost in 7 days"),
      h(
        "select",
        { value: chosenLossGroup(), "aria-label": "Group by", onchange: chooseGroup },
        [...LOSS_GROUPS].map(([value, label]) =>
          h("option", { value }, `By ${label.toLowerCase()}`),
        ),
      ),
    ),
    groups.length
      ? table(
          "Time lost",
          [LOSS_GROUPS.get(by) ?? by, "Time", "GPU-hours"],
          groups.map((group) => [
            link(group.key),
            duration(group.lost_seconds * 1e9),
            gpuHours(group.gpu_hours_lost),
          ]),
        )
      : h("p.quiet", {}, "No time was lost."),
  );
}
