// A card with a chart over time, drawn by uPlot. Its legend shows the newest values, or those under the pointer.

import { h, icon, update } from "./dom.js";
import { clock } from "./format.js";
import { card } from "./widgets.js";

const HEIGHT = 170;
const SHORTEST_SPAN_SECONDS = 30;
// Mid tones, which stand out from both themes.
const COLOURS = ["#4678f0", "#14a58c", "#e08a1e", "#a565e8", "#e5566d", "#3aa9d8", "#8a9a2b", "#d462b4", "#8a8f9c", "#b0714a"];
const GRID = { stroke: "#8892a626", width: 1 };

// `linesOf` takes a point and returns its values by line name. `idle` is said while there is no line.
// With `counts`, the values are numbers of events: a missing one is 0, and the legend adds them up.
export function chart({ title, unit, format, linesOf, idle, steps, counts }, signal) {
  const [canvas, legend] = [h("div.plot", { role: "img", "aria-label": `Chart of ${title}` }), h("ul.legend")];
  let plot, names = [], lines = [], points = [];

  function describe() {
    const pointed = points[plot?.cursor.idx];
    const headline = (values) => (counts ? values.reduce((sum, value) => sum + value, 0) : values.at(-1));
    const item = (name, index) => {
      const value = pointed ? lines[index][plot.cursor.idx] : headline(lines[index]);
      return h("li", swatch(index), h("span", name), h("b", format(value)));
    };
    update(legend, names.map(item), pointed && h("li.when", clock(pointed.time)));
  }

  function draw(newPoints) {
    points = newPoints;
    const rows = points.map((point) => (point.failed ? {} : linesOf(point)));
    const newNames = [...new Set(rows.flatMap(Object.keys))];
    lines = newNames.map((name) => rows.map((row, at) => row[name] ?? (counts && !points[at].failed ? 0 : null)));
    if (!plot || newNames.join("\n") !== names.join("\n")) {
      names = newNames;
      plot?.destroy();
      plot = new uPlot(options(canvas, names, format, steps, describe), [[], ...names.map(() => [])], canvas);
    }
    plot.setData([points.map((point) => point.time / 1000), ...lines]);
    canvas.dataset.note = lines.flat().some(Number.isFinite) ? "" : points.length > 1 ? idle : "Measuring…";
    describe();
  }

  const resizing = new ResizeObserver(() => plot?.setSize({ width: canvas.clientWidth, height: HEIGHT }));
  resizing.observe(canvas);
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    plot?.destroy();
  });
  return { element: card(title, unit, canvas, legend), draw };
}

function swatch(index) {
  const dot = icon("M12 12v.01");
  dot.firstChild.setAttribute("stroke", COLOURS[index % COLOURS.length]);
  return dot;
}

function options(canvas, names, format, steps, onCursor) {
  const style = getComputedStyle(canvas);
  const axis = { stroke: () => style.color, font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const line = (_, index) => {
    const stroke = COLOURS[index % COLOURS.length];
    return { stroke, fill: `${stroke}14`, width: 1.75, points: { size: 4, fill: stroke, show: false, filter: lonePoints } };
  };
  return {
    width: canvas.clientWidth,
    height: HEIGHT,
    padding: [10, 26, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    hooks: { setCursor: [onCursor] },
    scales: {
      x: { range: ({ data: [times] }) => [Math.min(times[0], times.at(-1) - SHORTEST_SPAN_SECONDS), times.at(-1)] },
      y: { range: (_, least, most) => [0, most ? most * 1.15 : 1] },
    },
    axes: [
      { ...axis, size: 26, space: 90, grid: { show: false }, values: (_, times) => times.map((time) => clock(time * 1000)) },
      { ...axis, size: 58, space: 32, grid: GRID, values: (_, values) => values.map(format), ...(steps && { incrs: steps }) },
    ],
    series: [{}, ...names.map(line)],
  };
}

// A value with no neighbour makes no line, so it gets a dot.
function lonePoints(plot, series) {
  const values = plot.data[series];
  const has = (at) => Number.isFinite(values[at]);
  return [...values.keys()].filter((at) => has(at) && !has(at - 1) && !has(at + 1));
}
