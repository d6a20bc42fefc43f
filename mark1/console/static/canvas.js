// Colours, fonts and geometry for drawing on a canvas. Lengths are in CSS pixels.

const GRID_PADDING = 6;

const rootStyle = getComputedStyle(document.documentElement);
const { fontFamily } = rootStyle;

export const COLORS = {
  surface: rootStyle.getPropertyValue("--surface"),
  border: rootStyle.getPropertyValue("--border"),
  text: rootStyle.getPropertyValue("--text"),
  muted: rootStyle.getPropertyValue("--muted"),
  unlit: rootStyle.getPropertyValue("--unlit"),
  amber: rootStyle.getPropertyValue("--amber"),
  blue: rootStyle.getPropertyValue("--blue"),
};

// Reading a size while rendering forces a synchronous layout, so sizes are cached.
let canvasSizes = new WeakMap();
let rootFontSize = parseFloat(rootStyle.fontSize);

export function clearSizeCache() {
  canvasSizes = new WeakMap();
  rootFontSize = parseFloat(rootStyle.fontSize);
}

function getCanvasSize(canvas) {
  if (!canvasSizes.has(canvas)) canvasSizes.set(canvas, { width: canvas.clientWidth, height: canvas.clientHeight });
  return canvasSizes.get(canvas);
}

export const getRootFontSize = () => rootFontSize;
export const formatFont = (size, weight = "") => `${weight} ${size}px ${fontFamily}`;

// Clear a canvas, match it to the screen's resolution, and return its context and size.
export function resetCanvas(canvas) {
  const { width, height } = getCanvasSize(canvas);
  const deviceWidth = Math.round(width * devicePixelRatio);
  const deviceHeight = Math.round(height * devicePixelRatio);
  if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
    canvas.width = deviceWidth;
    canvas.height = deviceHeight;
  }
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = "round";
  context.lineJoin = "round";
  context.textAlign = "center";
  context.textBaseline = "middle";
  return { context, width, height };
}

export function drawPolyline(context, points, color, lineWidth, dashes = []) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.strokeStyle = color;
  context.lineWidth = lineWidth;
  context.setLineDash(dashes);
  context.stroke();
  context.setLineDash([]);
}

export function drawLine(context, start, end, color, lineWidth, dashes = []) {
  drawPolyline(context, [start, end], color, lineWidth, dashes);
}

// Square cells in row-major order, centred on a canvas. Normalized coordinates run from 0 to 1 across the grid.
export class Grid {
  constructor(canvas, rows, columns) {
    const { width, height } = getCanvasSize(canvas);
    this.canvas = canvas;
    this.rows = rows;
    this.columns = columns;
    this.cellSize = Math.max(0.1, Math.min((width - 2 * GRID_PADDING) / columns, (height - 2 * GRID_PADDING) / rows));
    this.left = (width - this.cellSize * columns) / 2;
    this.top = (height - this.cellSize * rows) / 2;
  }

  toCanvasPoint([x, y]) {
    return [this.left + x * this.cellSize * this.columns, this.top + y * this.cellSize * this.rows];
  }

  getCellCenter(index) {
    const column = index % this.columns;
    const row = Math.floor(index / this.columns);
    return this.toCanvasPoint([(column + 0.5) / this.columns, (row + 0.5) / this.rows]);
  }

  // The normalized coordinates of a pointer event, clamped to the grid. Three decimals keep messages short.
  getPointerPosition({ clientX, clientY }) {
    const bounds = this.canvas.getBoundingClientRect();
    const x = (clientX - bounds.left - this.left) / (this.columns * this.cellSize);
    const y = (clientY - bounds.top - this.top) / (this.rows * this.cellSize);
    return [x, y].map((coordinate) => Math.min(0.999, Math.max(0, Math.round(1000 * coordinate) / 1000)));
  }

  getPointerCellIndex(event) {
    const [x, y] = this.getPointerPosition(event);
    return Math.floor(y * this.rows) * this.columns + Math.floor(x * this.columns);
  }
}
