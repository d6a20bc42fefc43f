// The potentiometers, the R-units' meters and lamps, and the predicted label.
// A frame's `words` are [label, word] pairs, where a word such as "0100" has one digit per R-unit.

import { COLORS, drawLine, formatFont, getRootFontSize, resetCanvas } from "./canvas.js";
import { createElement, getElement, setText, updateChildren } from "./dom.js";
import { decodeArray, formatSigned, formatStep } from "./format.js";
import { ACTIVE_FLAG, getUnitGridShape } from "./lamps.js";

const ZERO_RGB = [17, 21, 23];
const POSITIVE_RGB = [255, 200, 69];
const NEGATIVE_RGB = [52, 138, 232];
const MARGIN_COLOR = "#348ae866";
const MAX_POTENTIOMETER_LEVEL = 127;
const OPEN_RELAY_BRIGHTNESS = 0.45;
const MAX_NEEDLE_ANGLE = 0.84; // radians from the vertical
const TICKS_PER_SIDE = 5;
const MAX_SHORT_LABEL_LENGTH = 4;
const MAX_FULL_SIZE_CLASS_BUTTONS = 12;

let fullScaleVolts = 1;

// One heatmap per R-unit, with one pixel per A-unit.
export function renderPotentiometers({ about, potentiometers, relays, reach: maxVolts }) {
  const { rows, columns } = getUnitGridShape(about);
  const levels = decodeArray(potentiometers);
  const relayStates = decodeArray(relays);
  const container = getElement("potentiometer-heatmaps");
  const createHeatmap = () =>
    createElement("div", { className: "card" }, createElement("canvas", { width: columns, height: rows }));
  updateChildren(container, about, () => Array.from({ length: about.rShown }, createHeatmap));

  container.querySelectorAll("canvas").forEach((canvas, rUnit) => {
    const image = new ImageData(columns, rows);
    for (let unit = 0; unit < about.aShown; unit++) {
      const level = levels[rUnit * about.aShown + unit] / MAX_POTENTIOMETER_LEVEL;
      const rgb = level > 0 ? POSITIVE_RGB : NEGATIVE_RGB;
      const brightness = Math.sqrt(Math.abs(level)) * (relayStates[unit] & ACTIVE_FLAG ? 1 : OPEN_RELAY_BRIGHTNESS);
      for (let channel = 0; channel < 3; channel++) {
        image.data[4 * unit + channel] = ZERO_RGB[channel] + (rgb[channel] - ZERO_RGB[channel]) * brightness;
      }
      image.data[4 * unit + 3] = 255;
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  });
  setText(getElement("potentiometer-range"), maxVolts ? `up to ±${maxVolts.toFixed(2)} V` : "all at zero");
}

export function renderRUnits({ about, meters, words, label, margin, correction, motorsRunning }) {
  updateFullScale(meters);
  let caption = `× marks a wrong lamp; shaded margin ±${margin} V; meters ±${fullScaleVolts} V`;
  if (about.rShown < about.rUnits) caption = `the first ${about.rShown} of ${about.rUnits}; ${caption}`;
  setText(getElement("r-units-caption"), caption);

  const container = getElement("r-units");
  updateChildren(container, about.rShown, () => meters.map(() => getElement("r-unit").content.cloneNode(true)));
  const elements = [...container.children];
  const expectedWord = findWord(words, label);
  const decimals = fullScaleVolts <= 100 ? 2 : 0; // so that 12 readings fit a row
  // All meters are drawn first, because reading a canvas's size after a DOM change forces a layout.
  elements.forEach((element, rUnit) => drawMeter(element.querySelector("canvas"), rUnit, meters[rUnit], margin));
  elements.forEach((element, rUnit) => {
    renderLamp(element.querySelector(".lamp"), rUnit, meters[rUnit], expectedWord);
    renderRUnitName(element, rUnit, words);
    renderMotor(element.querySelector(".motor"), correction?.[rUnit], motorsRunning);
    setText(element.querySelector(".volts"), formatSigned(meters[rUnit], decimals));
  });
}

// The range has hysteresis, so that the needles move and the scale rarely does.
function updateFullScale(meters) {
  const maxVolts = Math.max(...meters.map(Math.abs), 1);
  if (maxVolts > fullScaleVolts || maxVolts < fullScaleVolts / 8) {
    const decade = 10 ** Math.floor(Math.log10(maxVolts));
    fullScaleVolts = decade * [1, 2, 5, 10].find((multiple) => multiple * decade >= maxVolts);
  }
}

function renderMotor(element, stepVolts, isRunning) {
  element.hidden = !stepVolts;
  element.classList.toggle("running", isRunning);
  if (stepVolts) setText(element, `${stepVolts > 0 ? "▲" : "▼"} ${formatStep(stepVolts)}`);
}

function drawMeter(canvas, rUnit, volts, margin) {
  const { context, width, height } = resetCanvas(canvas);
  const fontSize = getRootFontSize();
  const radius = Math.min(height - 18, (width / 2 - 6) / Math.sin(MAX_NEEDLE_ANGLE));
  const pivot = [width / 2, (height + radius) / 2 + 3];
  const marginAngle = Math.min(1, margin / fullScaleVolts) * MAX_NEEDLE_ANGLE;
  context.beginPath();
  context.moveTo(...pivot);
  context.arc(...pivot, Math.max(0, radius), -Math.PI / 2 - marginAngle, -Math.PI / 2 + marginAngle);
  context.fillStyle = MARGIN_COLOR;
  context.fill();
  // `deflection` runs from −1 to 1; `start` and `end` are fractions of `radius`.
  const drawRadialLine = (deflection, start, end, color, lineWidth) => {
    const angle = deflection * MAX_NEEDLE_ANGLE;
    const getPoint = (fraction) => [
      pivot[0] + Math.sin(angle) * radius * fraction,
      pivot[1] - Math.cos(angle) * radius * fraction,
    ];
    drawLine(context, getPoint(start), getPoint(end), color, lineWidth);
  };
  for (let tick = -TICKS_PER_SIDE; tick <= TICKS_PER_SIDE; tick++) {
    drawRadialLine(tick / TICKS_PER_SIDE, tick === 0 ? 0.76 : 0.88, 1, COLORS.border, 1.2);
  }
  context.fillStyle = COLORS.surface;
  context.font = formatFont(fontSize);
  context.fillText("−", 13, height - 12);
  context.fillText("+", width - 13, height - 12);
  context.textAlign = "left";
  context.font = formatFont(0.75 * fontSize);
  context.fillText(`R${rUnit}`, 4, 0.65 * fontSize);
  drawRadialLine(volts / fullScaleVolts, 0, 0.97, COLORS.surface, 2.5);
}

function renderLamp(lamp, rUnit, volts, expectedWord) {
  const isLit = volts > 0;
  lamp.classList.toggle("lit", isLit);
  lamp.classList.toggle("incorrect", Boolean(expectedWord) && !matchesWord(expectedWord, rUnit, volts));
  lamp.ariaLabel = `R${rUnit} ${isLit ? "lit" : "dark"}`;
}

function renderRUnitName(element, rUnit, words) {
  const label = findOneHotLabel(words, rUnit);
  const isUnused = words.every(([, word]) => word[rUnit] === "0");
  element.title = label === null ? `R${rUnit}` : `R${rUnit}: ${label}`;
  const nameElement = element.querySelector(".name");
  setText(nameElement, label ?? (isUnused ? "spare" : `R${rUnit}`));
  nameElement.classList.toggle("unused", isUnused);
  nameElement.classList.toggle("long", label !== null && label.length > MAX_SHORT_LABEL_LENGTH);
}

export function renderReading(frame, connection) {
  const prediction = frame.dark ? null : frame.read;
  const isIncorrect = frame.label !== null && prediction !== frame.label;
  const output = getElement("prediction");
  setText(output, prediction ?? getPlaceholderText(frame));
  output.classList.toggle("placeholder", prediction === null);
  output.classList.toggle("incorrect", isIncorrect && prediction !== null);
  const fontSize = prediction === null ? 1.4 : Math.max(1, Math.min(6, 10 / [...prediction].length));
  output.style.fontSize = `${fontSize}rem`;

  const caption = getElement("prediction-caption");
  setText(caption, formatPredictionCaption(frame, isIncorrect));
  caption.classList.toggle("incorrect", isIncorrect);
  renderClassButtons(frame, connection);
}

function getPlaceholderText({ dark, presentations }) {
  if (dark) return "dark";
  return presentations ? "undecided" : "untrained";
}

function formatPredictionCaption({ read: prediction, label, dark, words, meters }, isIncorrect) {
  if (dark) return "";
  if (isIncorrect) return `should be ${label}`;
  const word = findWord(words, prediction);
  const isInexact = word && meters.some((volts, rUnit) => !matchesWord(word, rUnit, volts));
  if (label === null) return isInexact ? "the nearest match to the meters" : "";
  // Among directions of motion, "right" would read as a class.
  const verdict = findWord(words, "right") ? "correct" : "right";
  return isInexact ? `${verdict}, as the nearest match to the meters` : verdict;
}

function renderClassButtons({ words, sampleLabels }, connection) {
  const createButton = ([label, word]) => {
    const disabled = !sampleLabels.includes(label);
    const action = disabled ? "No slide of this class is stored: draw and teach one" : "Show a slide of this class";
    const title = `${action}. Its lamps: ${formatWord(word)}`;
    const onclick = () => connection.sendCommand({ do: "sample", label });
    return createElement("button", { title, disabled, onclick }, label);
  };
  const container = getElement("classes");
  container.classList.toggle("compact", words.length > MAX_FULL_SIZE_CLASS_BUTTONS);
  updateChildren(container, [words, sampleLabels], () => words.map(createButton));
}

export const formatWord = (word) => word.replaceAll("1", "●").replaceAll("0", "○");

export function findWord(words, label) {
  return words.find(([wordLabel]) => wordLabel === label)?.[1];
}

export function matchesWord(word, rUnit, volts) {
  const isLit = volts > 0;
  return isLit === (word[rUnit] === "1");
}

// The label of the only class that lights `rUnit`, if that class lights no other lamp; otherwise null.
function findOneHotLabel(words, rUnit) {
  const matches = words.filter(([, word]) => word[rUnit] === "1");
  if (matches.length !== 1) return null;
  const [label, word] = matches[0];
  return word.replaceAll("0", "") === "1" ? label : null;
}
