// Why the machine reads the picture as it does: two classes' words, the deciding A-units, and the evidence map.

import { COLORS, drawLine } from "./canvas.js";
import { createElement, getElement, setText, updateChildren } from "./dom.js";
import { formatCount, formatCountOf, formatSigned } from "./format.js";
import { findWord, formatWord } from "./response.js";

const MIN_EVIDENCE_FRACTION = 0.3; // of the largest magnitude; a weaker cell gets no mark

// A frame's `explanation` is null while it is off, and has only `reason` while there is nothing to explain.
export function renderExplanation({ explanation, words, meters, unit }, connection) {
  getElement("explain").ariaPressed = Boolean(explanation);
  const card = getElement("explanation");
  card.hidden = !explanation || Boolean(unit);
  if (card.hidden) return;
  getElement("explanation-details").hidden = Boolean(explanation.reason);
  setText(getElement("explanation-summary"), explanation.reason ?? formatSummary(explanation));
  if (explanation.reason) return;

  const { pair, agreements, units } = explanation;
  const rows = [
    ["lamps", formatWord(meters.map((volts) => Number(volts > 0)).join("")), "agreement"],
    ...pair.map((label, index) => [
      label,
      formatWord(findWord(words, label).slice(0, meters.length)),
      `${formatSigned(agreements[index], 2)} V`,
    ]),
  ];
  const createCells = () => rows.flat().map((text) => createElement("span", {}, text));
  updateChildren(getElement("explanation-words"), rows, createCells);
  const createUnitButton = ([index, name, volts]) => {
    const onclick = () => connection.sendCommand({ do: "pick", unit: index });
    const title = `It adds these volts to the lead of ${pair[0]}. Show its cords`;
    return createElement("button", { title, onclick }, `${name} ${formatSigned(volts, 2)}`);
  };
  updateChildren(getElement("explanation-units"), [pair, units], () => units.map(createUnitButton));
  setText(getElement("explanation-legend"), formatLegend(explanation));
}

function formatSummary({ pair: [leader, rival], runnerUp, margin }) {
  if (!margin) return `${leader} and ${rival} tie.`;
  if (rival === runnerUp) return `${leader} leads the runner-up, ${rival}, by ${margin.toFixed(2)} V.`;
  return `${leader} leads the expected ${rival} by ${margin.toFixed(2)} V. The runner-up is ${runnerUp}.`;
}

function formatLegend({ pair: [leader, rival], evidence, evidenceProgress, evidenceError, decisiveCount }) {
  if (evidenceError) return `There is no evidence map: ${evidenceError}`;
  if (!evidence) {
    const [readCount, flipCount] = evidenceProgress.map((count) => formatCount(count));
    return `The evidence map is slow on this board: ${readCount} of ${flipCount} cells flipped so far…`;
  }
  const flips = decisiveCount ? formatCountOf(decisiveCount, "single flip") : "No single flip";
  return (
    `On the retina, + marks a cell that as it is, lit or dark, supports ${leader}, and − one that supports ${rival}. ` +
    `${flips} would change the answer.`
  );
}

// The size of a mark grows with the volts. A moving slide shows each cell's strongest frame.
export function drawEvidence(context, grid, evidence) {
  const cellVolts = evidence.reduce((strongest, frame) =>
    strongest.map((volts, cell) => (Math.abs(frame[cell]) > Math.abs(volts) ? frame[cell] : volts)),
  );
  const maxVolts = cellVolts.reduce((maximum, volts) => Math.max(maximum, Math.abs(volts)), 0);
  cellVolts.forEach((volts, cell) => {
    const fraction = Math.abs(volts) / (maxVolts || 1);
    if (fraction < MIN_EVIDENCE_FRACTION) return;
    const [x, y] = grid.getCellCenter(cell);
    const halfSize = 0.42 * grid.cellSize * Math.sqrt(fraction);
    for (const [color, lineWidth] of [
      [COLORS.surface, 4.5],
      [volts > 0 ? COLORS.text : COLORS.blue, 2],
    ]) {
      drawLine(context, [x - halfSize, y], [x + halfSize, y], color, lineWidth);
      if (volts > 0) drawLine(context, [x, y - halfSize], [x, y + halfSize], color, lineWidth);
    }
  });
}
