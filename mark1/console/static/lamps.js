// The lamps of the retina and of the A-units, and the selected A-unit's cords.

import { COLORS, Grid, drawLine, drawPolyline, formatFont, getRootFontSize, resetCanvas } from "./canvas.js";
import { getElement } from "./dom.js";
import { decodeArray } from "./format.js";

// Bits of an element of a frame's `cells` or `relays`.
export const ACTIVE_FLAG = 1;
const DISABLED_FLAG = 2;
const TRAIL_FLAG = 4; // an earlier frame of a moving slide lit the cell
const FAILED_FLAG = 8; // a dead or stuck cell, or a stuck relay
const SEIZED_FLAG = 16; // an A-unit with a seized motor
const REPLUGGED_FLAG = 32; // an A-unit that the replugging in progress has reached
const TRAIL_OPACITY = 0.3;
const DELAYED_CORD_DASHES = [7, 8];
const CORD_CURVE_OFFSET = 45; // pixels from a cord's lower end down to its Bézier control point

// About twice as many columns as rows.
export function getUnitGridShape({ aShown }) {
  const columns = Math.min(aShown, Math.ceil(Math.sqrt(2 * aShown)));
  return { rows: Math.ceil(aShown / columns), columns };
}

export function createRetinaGrid({ rows, columns }) {
  return new Grid(getElement("retina"), rows, columns);
}

export function createUnitGrid(about) {
  const { rows, columns } = getUnitGridShape(about);
  return new Grid(getElement("relays"), rows, columns);
}

export function renderRetina(frame, strokes) {
  const grid = createRetinaGrid(frame.about);
  const context = drawLamps(grid, decodeArray(frame.cells));
  // Repeating the first point makes a stroke of one point visible.
  const polylines = strokes.map((stroke) => [stroke[0], ...stroke].map((point) => grid.toCanvasPoint(point)));
  for (const points of polylines) drawPolyline(context, points, COLORS.surface, 6);
  for (const points of polylines) drawPolyline(context, points, COLORS.text, 3);
  if (frame.dark && frame.own && !strokes.length) {
    context.font = formatFont(1.5 * getRootFontSize(), "bold");
    context.fillStyle = COLORS.muted;
    context.fillText("Draw here", ...grid.toCanvasPoint([0.5, 0.5]));
  }
  return context;
}

export function renderRelays(frame) {
  drawLamps(createUnitGrid(frame.about), decodeArray(frame.relays));
}

// Filled squares under a cached mask are several times faster to draw than hundreds of circles.
function drawLamps(grid, states) {
  const { context, width, height } = resetCanvas(grid.canvas);
  const { cellSize, left, top, columns } = grid;
  const squareSize = Math.ceil(cellSize);
  context.fillStyle = COLORS.unlit;
  context.fillRect(0, 0, width, height);
  context.fillStyle = COLORS.amber;
  states.forEach((state, index) => {
    if (!(state & (ACTIVE_FLAG | TRAIL_FLAG))) return;
    context.globalAlpha = state & ACTIVE_FLAG ? 1 : TRAIL_OPACITY;
    const x = left + (index % columns) * cellSize;
    const y = top + Math.floor(index / columns) * cellSize;
    context.fillRect(Math.round(x), Math.round(y), squareSize, squareSize);
  });
  context.globalAlpha = 1;
  context.drawImage(getLampMask(grid, states.length), 0, 0, width, height);
  states.forEach((state, index) => {
    if (!(state & ~(ACTIVE_FLAG | TRAIL_FLAG))) return;
    const center = grid.getCellCenter(index);
    if (state & DISABLED_FLAG) drawCross(context, center, 0.25 * cellSize);
    if (state & FAILED_FLAG) drawSquare(context, center, 0.44 * cellSize);
    if (state & SEIZED_FLAG) drawCornerTriangle(context, center, 0.5 * cellSize);
    if (state & REPLUGGED_FLAG) drawCircle(context, center, 0.3 * cellSize, "transparent", COLORS.blue);
  });
  return context;
}

const maskCache = new WeakMap();

function getLampMask(grid, lampCount) {
  const { canvas } = grid;
  const key = `${canvas.width} ${canvas.height} ${lampCount}`;
  if (maskCache.get(canvas)?.key !== key) maskCache.set(canvas, { key, mask: createLampMask(grid, lampCount) });
  return maskCache.get(canvas).mask;
}

// An opaque bitmap with a transparent circle for each lamp.
function createLampMask(grid, lampCount) {
  const { width, height } = grid.canvas;
  const context = new OffscreenCanvas(width || 1, height || 1).getContext("2d");
  context.fillStyle = COLORS.surface;
  context.fillRect(0, 0, width, height);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.globalCompositeOperation = "destination-out";
  for (let index = 0; index < lampCount; index++) {
    context.beginPath();
    context.arc(...grid.getCellCenter(index), 0.42 * grid.cellSize, 0, 2 * Math.PI);
    context.fill();
  }
  return context.canvas.transferToImageBitmap();
}

function drawCross(context, [x, y], halfSize) {
  drawLine(context, [x - halfSize, y - halfSize], [x + halfSize, y + halfSize], COLORS.blue, 2);
  drawLine(context, [x - halfSize, y + halfSize], [x + halfSize, y - halfSize], COLORS.blue, 2);
}

function drawSquare(context, [x, y], halfSize) {
  context.strokeStyle = COLORS.text;
  context.lineWidth = 1.5;
  context.strokeRect(x - halfSize, y - halfSize, 2 * halfSize, 2 * halfSize);
}

function drawCornerTriangle(context, [x, y], halfSize) {
  context.beginPath();
  context.moveTo(x - halfSize, y);
  context.lineTo(x - halfSize, y + halfSize);
  context.lineTo(x, y + halfSize);
  context.fillStyle = COLORS.text;
  context.fill();
}

export function renderCords({ about, unit }) {
  const overlay = getElement("cord-overlay");
  const isUnitVisible = (index) => index >= about.aFirst && index < about.aFirst + about.aShown;
  overlay.hidden = !unit || !isUnitVisible(unit.place);
  if (overlay.hidden) return;
  const { context } = resetCanvas(overlay);
  const retinaGrid = createRetinaGrid(about);
  const unitGrid = createUnitGrid(about);
  const overlayBounds = overlay.getBoundingClientRect();
  const getOverlayPoint = (grid, index) => {
    const [x, y] = grid.getCellCenter(index);
    const bounds = grid.canvas.getBoundingClientRect();
    return [x + bounds.left - overlayBounds.left, y + bounds.top - overlayBounds.top];
  };
  const getUnitPoint = (index) => getOverlayPoint(unitGrid, index - about.aFirst);

  // A cord's `source` counts the S-cells first, then the A-units, then the R-units. A hidden one has no point.
  const getSourcePoint = (source) => {
    const unitIndex = source - about.rows * about.columns;
    if (unitIndex < 0) return getOverlayPoint(retinaGrid, source);
    if (isUnitVisible(unitIndex)) return getUnitPoint(unitIndex);
    const bounds = document.querySelectorAll(".lamp")[unitIndex - about.aUnits]?.getBoundingClientRect();
    return bounds && [bounds.left + bounds.width / 2 - overlayBounds.left, bounds.top - overlayBounds.top];
  };
  const visibleCords = unit.cords
    .map(({ source, sign, delay, live }) => ({
      start: getSourcePoint(source),
      dashes: delay ? DELAYED_CORD_DASHES : [],
      color: sign > 0 ? COLORS.amber : COLORS.blue,
      symbol: sign > 0 ? "+" : "−",
      isActive: live,
    }))
    .filter(({ start }) => start);
  const end = getUnitPoint(unit.place);
  for (const cord of visibleCords) drawCord(context, cord, end);

  const radius = Math.max(7, 0.55 * retinaGrid.cellSize);
  context.font = formatFont(1.7 * radius, "bold");
  for (const { start, color, symbol, isActive } of visibleCords) {
    const background = isActive ? color : COLORS.surface;
    const foreground = isActive ? COLORS.surface : color;
    drawCircle(context, start, radius, background, foreground);
    context.fillStyle = foreground;
    context.fillText(symbol, ...start);
  }
  const unitRadius = Math.max(8, 0.65 * unitGrid.cellSize);
  drawCircle(context, end, unitRadius, unit.closed ? COLORS.amber : COLORS.unlit, COLORS.text);
}

function drawCord(context, { start, color, dashes, isActive }, end) {
  context.beginPath();
  context.moveTo(...start);
  context.quadraticCurveTo((start[0] + end[0]) / 2, Math.max(start[1], end[1]) + CORD_CURVE_OFFSET, ...end);
  // A wider stroke underneath forms the outline.
  context.strokeStyle = COLORS.surface;
  context.lineWidth = isActive ? 7 : 4;
  context.stroke();
  context.strokeStyle = color;
  context.lineWidth = isActive ? 3.5 : 1.5;
  context.setLineDash(dashes);
  context.stroke();
  context.setLineDash([]);
}

function drawCircle(context, [x, y], radius, fillColor, strokeColor) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fillStyle = fillColor;
  context.strokeStyle = strokeColor;
  context.lineWidth = 2.5;
  context.fill();
  context.stroke();
}
