// Numbers and names as the page prints them.

"use strict";

const integer = new Intl.NumberFormat("en").format;
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const plural = (count, noun) => `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) =>
  share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value) => items.reduce((best, item) => Math.max(best, value(item)), -Infinity);

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return `${significant(value)} ${units[unit]}`.trim();
}
const amount = (value) => scaled(value, ["", "K", "M", "G", "T"]);
const byteSize = (value) => scaled(value, ["B", "kB", "MB", "GB", "TB"]);
const duration = (seconds) => scaled(seconds * 1e9, ["ns", "µs", "ms", "s"]);
const decibels = (value) => (value === Infinity ? "exact" : `${value.toFixed(1)} dB`);

/** Cuts from the middle, since the end of a name tells it from its siblings. */
function shorten(text, length) {
  if (text.length <= length) return text;
  const head = Math.floor(length / 4);
  return `${text.slice(0, head)}…${text.slice(text.length - (length - head - 1))}`.toWellFormed();
}
