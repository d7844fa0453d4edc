// Stacked bars by day. The pointer or the arrow keys choose a day to read out.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [560, 230, 62, 18, 16, 24];
const LABELS = 5;

/**
 * @typedef {object} Day
 * @property {string} day As 2026-11-30.
 * @property {number[]} values One for each series.
 * @property {boolean} isIncomplete Some of its cost is unknown.
 * @property {() => Node} describe
 */

/** @param {string} day */
export function dayName(day) {
  return new Date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
}

/** Round values that span `low` to `high`, with 0 among them. @param {number} low @param {number} high */
function ticks(low, high) {
  const rough = (high - low || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.max(Math.ceil(high / step), 1)];
  return Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
}

/** A correction can make a day's cost negative. @param {number[]} values @param {number} sign */
function stacked(values, sign) {
  return values.filter((value) => value * sign > 0).reduce((all, value) => all + value, 0);
}

/** @param {string} title @param {Day[]} days */
export function chart(title, days) {
  const marks = ticks(
    Math.min(...days.map(({ values }) => stacked(values, -1))),
    Math.max(...days.map(({ values }) => stacked(values, 1))),
  );
  const [low, high, slot] = [Math.min(...marks), Math.max(...marks), (WIDTH - LEFT - RIGHT) / days.length];
  /** @param {number} value */
  const y = (value) => TOP + ((high - value) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const places = Math.min(Math.max(0, -Math.floor(Math.log10((high - low) / (marks.length - 1)) + 0.01)), 12);
  /** @type {Intl.NumberFormatOptions} */
  const money = { style: "currency", currency: "USD", minimumFractionDigits: places && Math.max(places, 2) };
  const grid = marks.flatMap((mark) => [
    svg("line", {
      x1: LEFT,
      x2: WIDTH - RIGHT,
      y1: y(mark),
      y2: y(mark),
      class: mark === 0 ? "axis" : "grid",
    }),
    svg("text", { x: LEFT - 8, y: y(mark) + 4, "text-anchor": "end" }, mark.toLocaleString("en", money)),
  ]);
  const hint = "Point at a day, or use the arrow keys.";
  const readout = h("p", { class: "readout muted", "aria-live": "polite" }, hint);
  let chosen = days.length;
  /** @param {number} at */
  const choose = (at) => {
    chosen = Math.max(0, Math.min(days.length - 1, at));
    columns.forEach((column, index) => column.classList.toggle("chosen", index === chosen));
    readout.replaceChildren(days[chosen]?.describe() ?? hint);
  };
  const columns = days.map(({ day, values, isIncomplete }, at) => {
    const [x, middle] = [LEFT + at * slot, LEFT + (at + 0.5) * slot];
    const bars = values.map((value, series) => {
      const from = stacked(values.slice(0, series), Math.sign(value));
      const [top, height] = [y(Math.max(from, from + value)), Math.abs(y(value) - y(0))];
      return (
        value !== 0 &&
        svg("rect", { class: `series-${series}`, x: x + slot * 0.14, width: slot * 0.72, y: top, height })
      );
    });
    return svg(
      "g",
      { pointerenter: () => choose(at) },
      svg("rect", { class: "slot", x, width: slot, y: TOP, height: HEIGHT - TOP - BOTTOM }),
      ...bars,
      isIncomplete &&
        svg(
          "text",
          { class: "unknown", x: middle, y: y(stacked(values, 1)) - 4, "text-anchor": "middle" },
          "?",
        ),
      (days.length - 1 - at) % Math.ceil(days.length / LABELS) === 0 &&
        svg("text", { x: middle, y: HEIGHT - 6, "text-anchor": "middle" }, dayName(day)),
    );
  });
  /** @param {Event} event */
  const keydown = (event) => {
    const moves = new Map([
      ["ArrowLeft", chosen - 1],
      ["ArrowRight", chosen + 1],
      ["Home", 0],
      ["End", days.length],
    ]);
    const next = moves.get(/** @type {KeyboardEvent} */ (event).key);
    if (next === undefined) return;
    event.preventDefault();
    choose(next);
  };
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title, tabindex: 0, keydown },
    ...grid,
    ...columns,
  );
  return h("div", { class: "chart" }, picture, readout);
}
