// Times, counts and elements. Names from the trace only ever become text nodes. page.c joins the scripts, this first.
'use strict';

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const inputById = id => /** @type {HTMLInputElement} */ (byId(id));
/** @param {string} id */
const canvasById = id => /** @type {HTMLCanvasElement} */ (byId(id));

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

/**
 * Without an action it is disabled.
 * @param {(() => void) | undefined} action @param {(Node | string)[]} children
 */
function button(action, ...children) {
  return Object.assign(element('button', '', ...children), {onclick: action, disabled: !action});
}

/**
 * With as many digits as tell times apart that differ by `resolution`; by default, three.
 * @param {number} ns
 */
function formatTime(ns, resolution = 10 ** (Math.floor(Math.log10(ns || 1)) - 2)) {
  const [power, unit] = ns >= 1e9 ? [9, 's'] : ns >= 1e6 ? [6, 'ms'] : ns >= 1e3 ? [3, 'µs'] : [0, 'ns'];
  const decimals = Math.max(power - Math.floor(Math.log10(Math.max(resolution, 1))), 0);
  return `${Number((ns / 10 ** power).toFixed(decimals))} ${unit}`;
}

/** @param {number} number */
const formatCount = number => number.toLocaleString('en');

/** @param {number} number @param {string} noun */
const counted = (number, noun, plural = `${noun}s`) => `${formatCount(number)} ${number === 1 ? noun : plural}`;
