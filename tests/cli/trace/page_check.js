// Appended to an exported page. It uses the page as a person would, and leaves only what it saw.
'use strict';

const seen = [];
const see = (what, text) => seen.push(`${what}: ${text}`);
const textOf = selector => document.querySelector(selector).textContent;
const canvas = document.querySelector('canvas');

function pixelsOf(colour) {
  timeline.draw();
  const pen = canvas.getContext('2d');
  const pixels = new Uint32Array(pen.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  pen.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
  pen.fillRect(0, 0, 1, 1);
  const [wanted] = new Uint32Array(pen.getImageData(0, 0, 1, 1).data.buffer);
  return pixels.includes(wanted) ? 'some' : 'none';
}

function type(words) {
  searchBox.value = words;
  searchBox.dispatchEvent(new Event('input'));
}

// So near that it fills whole pixels, however short it was.
function closeInOn(record) {
  timeline.reveal(record);
  timeline.span = 3 * (record.end - record.start);
  timeline.from = record.start - timeline.span / 3;
}

function pointAt(record) {
  timeline.draw();
  const {left, top} = canvas.getBoundingClientRect();
  return {
    clientX: left + timeline.x((record.start + record.end) / 2),
    clientY: top + timeline.y(record.lane) + (record.isNode ? 1.5 : 0.5) * ROW,
  };
}

see('title', textOf('#title'));
see('summary', textOf('#summary'));
for (const heading of document.querySelectorAll('.finding h2')) see('finding', heading.textContent);
see('chosen at first', `${textOf('#heading')} in ${timeline.chain[0].iteration}`);
see('chain', textOf('#chain'));

const critical = trace.chainOf(data.path[0]).filter(record => record.isNode);
closeInOn(critical.sort((a, b) => (b.end - b.start) - (a.end - a.start))[0]);
for (const colour of ['compute', 'critical', 'found']) see(colour, pixelsOf(colour));

const last = trace.records.filter(record => record.isNode && record.end > record.start).pop();
type(last.topic.title.toUpperCase());
see('matches', textOf('#matches'));
searchBox.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));
see('chosen by search', textOf('#heading'));
closeInOn(last);
see('found after a search', pixelsOf('found'));

select(undefined);
canvas.dispatchEvent(new MouseEvent('click', pointAt(last)));
see('chosen by a click', `${textOf('#heading')} ${textOf('#details')}`);

const {span, from} = timeline;
canvas.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight'}));
see('moves', timeline.from > from);
canvas.dispatchEvent(new WheelEvent('wheel', {deltaY: -100, clientX: 500, clientY: 500}));
see('zooms', timeline.span < span);
const lanes = timeline.lanes.length;
idleBox.click();
see('shows idle actors', timeline.lanes.length > lanes);
see('elements made from names', document.querySelectorAll('img, b').length);

document.documentElement.textContent = seen.join('\n');
