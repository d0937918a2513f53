// A run's metrics: the latest value of each, over a small plot with a scale of its own.
import { h } from "./dom.js";
import { measure, moment, whole } from "./format.js";
import { changed, update } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { OpenRun } from "./state.js" */
/** @import { Series } from "./types.js" */

const METRICS_AT_FIRST = 6;
const LOG_WORTHY_RATIO = 10;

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
 * Points are placed by their steps, unless some are unknown or they go back, as after a resume.
 * @param {Series} series
 */
function axisOf({ step: steps, time_ns: times }) {
  const rises = steps.every((step, i) => step !== null && step >= (steps[i - 1] ?? 0));
  const isByStep = rises && steps[0] !== steps.at(-1);
  return {
    shares: scale(isByStep ? steps : times).shares.map(Number),
    /** @param {number} i */
    label: (i) =>
      steps[i] === null || steps.every((step) => step === steps[0])
        ? moment(times[i])
        : `step ${whole(Number(steps[i]))}`,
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
 * One point in thousands leaves too narrow a gap to see, so each is marked as well.
 * @param {number[]} xs
 * @param {(number | null)[]} ys
 */
const gapMarks = (xs, ys) =>
  ys.map((y, i) => (y === null ? `M${(100 * xs[i]).toFixed(2)} 0V100` : "")).join("");

/**
 * @param {number[]} shares
 * @param {number} wanted
 */
function nearest(shares, wanted) {
  const distances = shares.map((share) => Math.abs(share - wanted));
  return distances.indexOf(Math.min(...distances));
}

/**
 * The handlers by which a mouse, a finger or the keys choose a point.
 * @param {OpenRun} open
 * @param {string} metric
 * @param {number[]} shares
 * @param {number} at
 */
function cursorHandlers(open, metric, shares, at) {
  const last = shares.length - 1;
  /** @param {number} index */
  const moveTo = (index) => update(open, { cursor: { metric, index, share: shares[index] } });
  const leave = () => update(open, { cursor: null });

  /** @param {PointerEvent & {currentTarget: Element}} event */
  function follow({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    moveTo(nearest(shares, (clientX - left) / width));
  }

  /** @param {KeyboardEvent} event */
  function step(event) {
    const from = open.cursor?.metric === metric ? open.cursor.index : at;
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageDown: -10,
      PageUp: 10,
      Home: -last,
      End: last,
    };
    const to = from + Reflect.get(moves, event.key);
    if (event.key === "Escape") leave();
    if (Number.isNaN(to)) return;
    event.preventDefault();
    moveTo(Math.max(0, Math.min(last, to)));
  }

  return {
    onpointerdown: follow,
    onpointermove: follow,
    // A finger leaves as soon as it is lifted, which is when its owner can see the value.
    onpointerleave: (/** @type {PointerEvent} */ event) => event.pointerType === "mouse" && leave(),
    onkeydown: step,
    onblur: () => open.cursor?.metric === metric && leave(),
  };
}

/**
 * One spike flattens all the rest of a linear plot.
 * @param {OpenRun} open
 * @param {string} name
 */
function logButton({ logScales }, name) {
  function toggle() {
    if (!logScales.delete(name)) logScales.add(name);
    changed();
  }
  return h(
    "button.scale",
    { onclick: toggle, "aria-pressed": String(logScales.has(name)) },
    "Log scale",
  );
}

/** @param {string} name */
const precedence = (name) => (name.toLowerCase() === "loss" ? 2 : Number(/loss/i.test(name)));

/**
 * @param {OpenRun} open
 * @param {string} name
 * @param {number | string} latest
 * @param {Series | undefined} series
 */
function metricView(open, name, latest, series) {
  /** @type {(value: number | string, control?: Child) => Child} */
  const caption = (value, control) =>
    h(
      "figcaption",
      {},
      h("span.name", { title: name }, name),
      h("strong", {}, measure(value)),
      control,
    );
  if (
    !series ||
    series.value.length < 2 ||
    series.value.every((value) => typeof value !== "number")
  ) {
    return h("figure", { key: name }, caption(latest));
  }
  const x = axisOf(series);
  const { least, most } = scale(series.value);
  const isLog = least > 0 && open.logScales.has(name);
  const y = scale(
    series.value.map((value) => (isLog && typeof value === "number" ? Math.log(value) : value)),
  );
  const last = series.value.length - 1;
  const { cursor } = open;
  let at = last;
  if (cursor)
    at = cursor.metric === name ? Math.min(cursor.index, last) : nearest(x.shares, cursor.share);

  return h(
    "figure",
    { key: name },
    caption(
      cursor ? series.value[at] : latest,
      least > 0 && most > LOG_WORTHY_RATIO * least && logButton(open, name),
    ),
    h(
      "div.plot",
      {},
      h("div.y-axis", {}, h("span", {}, measure(most)), h("span", {}, measure(least))),
      h(
        "div.canvas",
        {
          role: "slider",
          tabindex: 0,
          "aria-label": name,
          "aria-valuemin": 0,
          "aria-valuemax": last,
          "aria-valuenow": at,
          "aria-valuetext": `${measure(series.value[at])} at ${x.label(at)}`,
          ...cursorHandlers(open, name, x.shares, at),
        },
        h(
          "svg",
          { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
          h("path.rules", { d: "M0 0H100M0 50H100M0 100H100" }),
          h("path.gaps", { d: gapMarks(x.shares, y.shares) }),
          cursor && h("path.pointer", { d: `M${100 * x.shares[at]} 0V100` }),
          h("path.line", { d: outline(x.shares, y.shares) }),
        ),
      ),
      h(
        "div.axis",
        {},
        (cursor ? [at] : [0, last]).map((i) => h("span", {}, x.label(i))),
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
  const names = Object.keys(latest).sort((a, b) => precedence(b) - precedence(a));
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
