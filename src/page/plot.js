// A run's metrics: the latest value of each, over a small plot with a scale of its own.
import { h } from "./dom.js";
import { measure, moment, whole } from "./format.js";
import { update } from "./state.js";

/** @import { OpenRun } from "./state.js" */
/** @import { Series } from "./types.js" */

const METRICS_AT_FIRST = 6;

/**
 * Where each value lies between the least and the greatest, from 0 to 1.
 * @param {(number | string | null)[]} values
 */
function scale(values) {
  const numbers = values.filter((value) => typeof value === "number");
  const [least, most] = [Math.min(...numbers), Math.max(...numbers)];
  // Halved, since the difference of two doubles can overflow.
  const span = most / 2 - least / 2;
  const shares = values.map((value) =>
    typeof value !== "number" ? null : span ? (value / 2 - least / 2) / span : 0.5,
  );
  return { least, most, shares };
}

/**
 * Steps are the axis, unless some are unknown or they go back, as after a restart from a checkpoint.
 * @param {Series} series
 */
function axisOf({ step: steps, time_ns: times }) {
  const rises = steps.every((step, i) => step !== null && step >= (steps[i - 1] ?? 0));
  const isByStep = rises && steps[0] !== steps.at(-1);
  return {
    shares: scale(isByStep ? steps : times).shares.map(Number),
    /** @param {number} i */
    label: (i) => (isByStep ? `step ${whole(Number(steps[i]))}` : moment(times[i])),
  };
}

/**
 * A value that is not a number, such as a loss of NaN, leaves a gap.
 * @param {number[]} xs
 * @param {(number | null)[]} ys
 */
function outline(xs, ys) {
  return ys
    .map((y, i) => {
      if (y === null) return "";
      const point = `${(100 * xs[i]).toFixed(2)} ${(100 - 100 * y).toFixed(2)}`;
      return (ys[i - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
    })
    .join("");
}

/**
 * @param {OpenRun} open
 * @param {string} name
 * @param {number | string} latest
 * @param {Series | undefined} series
 */
function metricView(open, name, latest, series) {
  /** @param {number | string} value */
  const caption = (value) =>
    h("figcaption", {}, h("span.name", { title: name }, name), h("strong", {}, measure(value)));
  if (
    !series ||
    series.value.length < 2 ||
    series.value.every((value) => typeof value !== "number")
  ) {
    return h("figure", { key: name }, caption(latest));
  }
  const x = axisOf(series);
  const y = scale(series.value);
  const last = series.value.length - 1;
  const { pointer } = open;
  const distances = pointer === null ? [] : x.shares.map((share) => Math.abs(share - pointer));
  const pointed = distances.indexOf(Math.min(...distances));

  /** @param {PointerEvent & {currentTarget: Element}} event */
  function follow({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    update(open, { pointer: (clientX - left) / width });
  }

  return h(
    "figure",
    { key: name },
    caption(pointed < 0 ? latest : series.value[pointed]),
    h(
      "div.plot",
      {},
      h("div.y-axis", {}, h("span", {}, measure(y.most)), h("span", {}, measure(y.least))),
      h(
        "svg",
        {
          viewBox: "0 0 100 100",
          preserveAspectRatio: "none",
          role: "img",
          "aria-label": `${name}, from ${measure(series.value[0])} to ${measure(series.value[last])}`,
          onpointermove: follow,
          onpointerleave: () => update(open, { pointer: null }),
        },
        h("path.rules", { d: "M0 0H100M0 50H100M0 100H100" }),
        pointed >= 0 && h("path.pointer", { d: `M${100 * x.shares[pointed]} 0V100` }),
        h("path.line", { d: outline(x.shares, y.shares) }),
      ),
      h(
        "div.axis",
        {},
        (pointed < 0 ? [0, last] : [pointed]).map((i) => h("span", {}, x.label(i))),
      ),
    ),
  );
}

/**
 * @param {OpenRun} open
 * @param {Record<string, number | string>} latest
 * @param {Record<string, Series>} series
 */
export function metricsView(open, latest, series) {
  const names = Object.keys(latest);
  const { showsAllMetrics } = open;
  return (
    names.length > 0 &&
    h(
      "section",
      { id: "metrics" },
      h("h3", {}, "Metrics"),
      h(
        "div.metrics",
        {},
        (showsAllMetrics ? names : names.slice(0, METRICS_AT_FIRST)).map((name) =>
          metricView(
            open,
            name,
            latest[name],
            Object.hasOwn(series, name) ? series[name] : undefined,
          ),
        ),
      ),
      names.length > METRICS_AT_FIRST &&
        h(
          "button",
          { onclick: () => update(open, { showsAllMetrics: !showsAllMetrics }) },
          showsAllMetrics ? "Show fewer" : `Show all ${names.length} metrics`,
        ),
    )
  );
}
