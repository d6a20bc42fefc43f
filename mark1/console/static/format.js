// Number formatting, and decoding of a frame's arrays.

export const formatCount = new Intl.NumberFormat("en").format;
export const formatCompactCount = new Intl.NumberFormat("en", { notation: "compact" }).format;

export function formatCountOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatPercent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

export function formatSigned(number, decimals) {
  return (number < 0 ? "−" : "+") + Math.abs(number).toFixed(decimals);
}

// The magnitude of one step of a potentiometer, to two significant digits.
export function formatStep(volts) {
  return `${Number(Math.abs(volts).toPrecision(2))} V`;
}

export function decodeArray(base64) {
  const characters = atob(base64);
  return new Int8Array(characters.length).map((_, index) => characters.charCodeAt(index));
}
