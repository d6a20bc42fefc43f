// The learning curve with its events, and the test score.

import { COLORS, drawLine, drawPolyline, formatFont, getRootFontSize, resetCanvas } from "./canvas.js";
import { createElement, getElement, setText, updateChildren } from "./dom.js";
import { formatCompactCount, formatCount, formatCountOf, formatPercent } from "./format.js";

const MIN_AXIS_COUNT = 1000;
const MIN_RECOVERY_COUNT = 100;
const LINEAR_RANGE_COUNT = 8; // a segment is nearly linear over its first few presentations, and then logarithmic
const MAX_SEGMENT_COUNT = 4;
// A point of `curve` is [presentation count, accuracy, exact], and one of `testCurve` [presentation count, accuracy].
const SERIES = [
  { name: "training", key: "curve", column: 1, color: COLORS.amber, dashes: [] },
  { name: "exact", key: "curve", column: 2, color: COLORS.blue, dashes: [4, 5] },
  { name: "test", key: "testCurve", column: 1, color: COLORS.text, dashes: [] },
];

// The logarithmic axis restarts at the latest `curveStarts`, so that a late recovery is as wide as the first training.
// `normalize` maps a presentation count to the range from 0 to 1, and a tick is [presentation count, label].
function createAxis(maxCount, curveStarts) {
  const starts = [0, ...curveStarts.slice(1).slice(1 - MAX_SEGMENT_COUNT)];
  const minLength = starts.length > 1 ? MIN_RECOVERY_COUNT : MIN_AXIS_COUNT;
  const lastLength = 10 ** Math.ceil(Math.log10(Math.max(minLength, maxCount - starts.at(-1))));
  const lengths = starts.map((start, index) => (index + 1 < starts.length ? starts[index + 1] - start : lastLength));
  const scaleCount = (count) => Math.log1p(count / LINEAR_RANGE_COUNT);
  const normalize = (count) => {
    const index = starts.findLastIndex((start) => start <= count);
    return (index + scaleCount(count - starts[index]) / scaleCount(lengths[index])) / starts.length;
  };
  // In order of precedence, since a label that would overlap an earlier one is omitted.
  const ticks = starts.slice(1).map((start) => [start, formatCompactCount(start)]).reverse();
  starts.forEach((start, index) => {
    for (let offset = 10 ** Math.floor(Math.log10(lengths[index])); offset >= 10; offset /= 10) {
      ticks.push([start + offset, (index ? "+" : "") + formatCompactCount(offset)]);
    }
  });
  return { ticks, normalize };
}

export function renderCurve(frame) {
  const { marks } = frame;
  const canvas = getElement("curve");
  const { context, width, height } = resetCanvas(canvas);
  const fontSize = 0.88 * getRootFontSize();
  const left = 3.7 * fontSize;
  const right = width - 2.1 * fontSize;
  const top = 2.7 * fontSize;
  const bottom = height - 1.9 * fontSize;
  const maxCount = Math.max(1, ...[frame.curve, frame.testCurve, marks].map((points) => points.at(-1)?.[0] ?? 0));
  const axis = createAxis(maxCount, frame.curveStarts);
  const scaleX = (count) => left + axis.normalize(count) * (right - left);
  const scaleY = (fraction) => bottom + fraction * (top - bottom);

  context.font = formatFont(fontSize);
  context.fillStyle = COLORS.muted;
  const labelRanges = [];
  for (const [count, label] of axis.ticks) {
    const x = scaleX(count);
    const halfWidth = context.measureText(label).width / 2 + 0.2 * fontSize;
    if (labelRanges.some(([start, end]) => x + halfWidth > start && x - halfWidth < end)) continue;
    labelRanges.push([x - halfWidth, x + halfWidth]);
    drawLine(context, [x, top], [x, bottom], COLORS.unlit, 1);
    context.fillText(label, x, bottom + fontSize);
  }
  context.textAlign = "right";
  for (const fraction of [0, 0.5, 1]) {
    const y = scaleY(fraction);
    drawLine(context, [left, y], [right, y], COLORS.unlit, 1);
    context.fillText(`${100 * fraction}%`, left - 6, y);
  }
  drawMarks(context, marks, scaleX, { left, right, top, bottom, fontSize });

  context.textAlign = "left";
  const legendY = 1.1 * fontSize;
  let legendX = fontSize;
  for (const { name, key, column, color, dashes } of SERIES) {
    const isTest = key === "testCurve";
    if (isTest && !frame.test) continue;
    const points = frame[key].filter(([count]) => count).map((point) => [scaleX(point[0]), scaleY(point[column])]);
    drawPolyline(context, points, color, isTest ? 1 : 2, dashes);
    context.fillStyle = color;
    // Test scores may lie far apart, so each has a dot.
    if (isTest) for (const point of points) context.fillRect(point[0] - 1.5, point[1] - 1.5, 3, 3);
    drawLine(context, [legendX, legendY], [legendX + 14, legendY], color, 2, dashes);
    context.fillText(name, legendX + 20, legendY);
    legendX += 32 + context.measureText(name).width;
  }
  const testPercents = frame.testCurve.slice(-3).map(([, accuracy]) => formatPercent(accuracy));
  canvas.ariaLabel = `The learning curve. Latest test scores: ${testPercents.join(", ") || "none"}`;
}

// Every mark has a triangle above the plot, and the latest one also its name.
function drawMarks(context, marks, scaleX, { left, right, top, bottom, fontSize }) {
  if (!marks.length) return;
  context.textAlign = "center";
  for (const [count] of marks) context.fillText("▾", scaleX(count), top - 0.45 * fontSize);
  const [count, , name] = marks.at(-1);
  const x = scaleX(count);
  drawLine(context, [x, top], [x, bottom], COLORS.muted, 1, [2, 3]);
  const halfWidth = Math.min(context.measureText(name).width, right - left) / 2;
  const textX = Math.max(left + halfWidth, Math.min(right - halfWidth, x));
  context.fillStyle = COLORS.surface;
  context.fillRect(textX - halfWidth, bottom - 1.5 * fontSize, 2 * halfWidth, 1.3 * fontSize);
  context.fillStyle = COLORS.muted;
  context.fillText(name, textX, bottom - 0.8 * fontSize, right - left);
}

export function renderScores({ presentations, clock, test, marks }) {
  const count = presentations < 1e5 ? formatCount(presentations) : formatCompactCount(presentations);
  setText(getElement("presentation-count"), `${count} ${presentations === 1 ? "slide" : "slides"}`);
  setText(getElement("test-score"), test ? formatScore(test) : "No test slides");
  setText(getElement("clock"), `Clock: ${clock}`);
  const events = marks.map(([count, time, name]) => `${time}, slide ${formatCount(count)}: ${name}`);
  renderPopoverList("notes", "note", test?.notes ?? []);
  renderPopoverList("events", "event", events);
}

function formatScore({ accuracy, exact, count, total, qualifier }) {
  const slides = `${count < total ? `a sample, ${formatCount(count)} of` : "all"} ${formatCount(total)}`;
  const score = `Test: ${formatPercent(accuracy)}, exact ${formatPercent(exact)}\non ${slides} slides`;
  return qualifier ? `${score} (${qualifier})` : score;
}

function renderPopoverList(id, noun, lines) {
  const button = document.querySelector(`[popovertarget=${id}]`);
  const list = getElement(id);
  button.hidden = !lines.length;
  setText(button, formatCountOf(lines.length, noun));
  if (!lines.length) list.togglePopover(false);
  updateChildren(list, lines, () => lines.map((line) => createElement("li", {}, line)));
}
