// Uses the pages that export_test.c has written as a person would. It reads the page's own objects only to know where
// to point and what is in view. With $SCREENSHOTS, it leaves a picture of each check in that folder.
'use strict';

const assert = require('node:assert/strict');
const {Browser} = require('./browser.js');

const folder = process.argv[2], screenshots = process.env.SCREENSHOTS;
let browser;

const visit = (name, ...size) => browser.open(`${folder}/${name}.html`, ...size);
const view = () => browser.ask(() => ({from: timeline.from, span: timeline.span, whole: trace.whole}));
const drawnTexts = () => browser.ask(() => window.drawnTexts);
const heading = () => browser.text('#heading');

async function clickOn(selector, words) {
  const index = (await browser.texts(selector)).findIndex(text => text.includes(words));
  assert.ok(index >= 0, `no ${selector} has '${words}'`);
  await browser.click(selector, index);
}

async function search(words) {
  await browser.click('#search');
  await browser.press('Backspace', await browser.ask(() => byId('search').value.length));
  await browser.type(words);
}

// For each of page.css's colours, the columns of the lanes that have it. `band` limits the rows, from the canvas's top.
function columnsWith(names, band) {
  return browser.ask((wanted, rows) => {
    const canvas = byId('timeline'), {width, height} = canvas, [top, bottom] = rows || [TOP, height];
    const pixels = new Uint32Array(canvas.getContext('2d').getImageData(0, top, width, bottom - top).data.buffer);
    const probe = document.createElement('canvas').getContext('2d');
    return wanted.map(name => {
      probe.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${name}`);
      probe.fillRect(0, 0, 1, 1);
      const [colour] = new Uint32Array(probe.getImageData(0, 0, 1, 1).data.buffer), found = new Set();
      pixels.forEach((pixel, at) => pixel === colour && found.add(at % width));
      return [...found].sort((a, b) => a - b);
    });
  }, names, band);
}

// Of the selected slice: its ends and its row on the canvas, and its middle in the window.
function selection() {
  return browser.ask(() => {
    const {start, end, row} = timeline.selected, canvas = byId('timeline').getBoundingClientRect();
    const left = timeline.x(start), right = timeline.x(end), top = timeline.y(row);
    return {left, right, top, room: timeline.width, x: canvas.x + (left + right) / 2, y: canvas.y + top + ROW / 2};
  });
}

const checks = {
  async 'a step is picked from a list, and its costliest node is a link'() {
    await visit('crowd');
    assert.equal((await browser.texts('.step')).length, 26);
    await browser.click('.step', 19);
    assert.match(await browser.text('.step[aria-pressed=true]'), /^20y[\d.]+ [mµ]?s$/);
    assert.match(await browser.text('#path-heading'), /^Step 20: /);
    const [critical] = await columnsWith(['critical']);
    assert.ok(critical.length > 0);
    await clickOn('#shares button', 'heavy (Lgamma) on worker:1');
    assert.match(await heading(), /heavy$/);
    assert.match(await browser.text('#details dl'), /step20 y/);
    await browser.press(']');
    assert.match(await browser.text('#path-heading'), /^Step 21: /);
    await browser.click('#slowest-first');
    await browser.click('.step', 0);
    assert.ok(await browser.ask(() => data.steps.every(step => durationOf(step) <= durationOf(timeline.step))));
  },

  async 'steps that overlap look different'() {
    await visit('crowd');
    await browser.click('#all-steps');
    const last = await browser.ask(() => stretchOf(trace.slices.filter(slice => slice.topic.op === 'Lgamma')));
    await browser.ask(stretch => {
      timeline.show(stretch);
      byId('lanes').scrollTop = 1e6;
    }, last);
    const hues = await columnsWith([1, 2, 3, 4, 5].map(number => `step-${number}`));
    assert.ok(hues.filter(columns => columns.length).length >= 3);
    await browser.click('.step', 19);
    await clickOn('#shares button', 'heavy (Lgamma)');
    assert.ok((await columnsWith(['compute']))[0].length > 0);
    await browser.press('0');
    assert.ok((await columnsWith(['other']))[0].length > 0);
  },

  async 'a wait is drawn at its length, and both cards blame the queue'() {
    await visit('hang');
    const [stuck, time] = await browser.texts('.finding summary');
    assert.match(stuck, /^Stuck: queue q has too few elements/);
    assert.match(time, /most of all parked in take/);
    assert.match(await heading(), /^waits in 'take' for 1 element of queue 'q'/);
    assert.match(await browser.text('#details dl'), /^waited[\d.]+ (ms|s)at/);
    const [waiting] = await columnsWith(['wait']);
    assert.ok(waiting.length > 0.7 * (await selection()).room);
    await clickOn('#causes button', 'effect take');
    assert.match(await browser.text('#details dl'), /then waited[\d.]+ (ms|s)at/);
  },

  async 'NaN and Inf stand out, inputs are links, and Show zooms'() {
    await visit('sample');
    await browser.press('0');
    const [nan, inf] = await columnsWith(['nan', 'inf']);
    assert.ok(nan.length > 0 && inf.length > 0);
    await browser.click('.finding.nan button');
    const {left, right, room} = await selection();
    assert.ok(right - left > room / 10 || (await view()).span <= 2000);
    assert.equal(await heading(), 'exp');
    assert.match(await browser.text('#outputs .has-inf'), /^1 Inf of 6 values/);
    assert.deepEqual(await browser.texts('#inputs button'), ['logits (fed)finite, -5 to 100']);
    await browser.click('#inputs button');
    assert.equal(await heading(), 'logits');
    await browser.click('#back');
    assert.equal(await heading(), 'exp');
    await visit('nan');
    assert.match(await browser.text('#details'), /iteration3taskworker:1.*less \(Sub\)-1/);
  },

  async 'a click selects the slice under it'() {
    await visit('nan');
    const point = await selection(), {x, y, height} = await browser.box('#timeline');
    await browser.clickAt({x: x + 300, y: y + height - 5});
    assert.equal(await heading(), 'Click a slice');
    await browser.clickAt(point);
    assert.equal(await heading(), 'root');
  },

  async 'keys work at once, and the view stays within the trace'() {
    await visit('crowd');
    const isInside = ({from, span, whole}) => from + span / 2 >= whole.start && from + span / 2 <= whole.end;
    const before = await view();
    await browser.press('+');
    assert.ok((await view()).span < 0.6 * before.span);
    await browser.press('+', 40);
    assert.ok(!(await drawnTexts()).some(text => text.startsWith('Nothing ran')));
    await browser.press('-', 50);
    const widest = await view();
    assert.ok(widest.span < 1.1 * (widest.whole.end - widest.whole.start));
    await browser.press('+');
    for (const key of ['ArrowRight', 'ArrowLeft']) {
      await browser.press(key, 40);
      assert.ok(isInside(await view()));
    }
    await browser.press('0');
    assert.deepEqual(await view(), widest);
  },

  async 'the wheel, a drag and the overview move the view'() {
    await visit('crowd');
    await browser.press('0');
    const whole = await view(), {x, y, width} = await browser.box('#timeline'), middle = {x: x + width / 2, y: y + 100};
    await browser.wheel(middle, -800);
    await browser.ask(span => new Promise(function look(done) {
      if (timeline.span < span) done();
      else requestAnimationFrame(() => look(done));
    }), whole.span);
    const near = await view();
    await browser.drag(middle, {x: middle.x + 100, y: middle.y});
    assert.ok((await view()).from < near.from);
    const strip = await browser.box('#overview');
    await browser.clickAt({x: strip.right - 2, y: strip.y + 10});
    const {from, span} = await view();
    assert.ok(from + span >= whole.whole.end && span === near.span);
  },

  async 'all workers are in view without the plumbing, and with it there is a scrollbar'() {
    await visit('crowd', 1400, 700);
    await browser.click('.step', 19);
    const texts = await drawnTexts();
    assert.equal(texts.filter(text => /^worker:\d .* pid/.test(text)).length, 2);
    assert.ok(!texts.some(text => /^(caller|link|session|event loop)/.test(text)));
    await browser.click('#all-steps');
    await browser.click('#plumbing');
    assert.ok((await drawnTexts()).includes('caller'));
    assert.ok(await browser.ask(() => byId('lanes').offsetWidth > byId('lanes').clientWidth));
    await browser.press('ArrowDown', 60);
    assert.ok(await browser.ask(() => timeline.y(timeline.places.at(-1).lane.turns) < timeline.height));
  },

  async 'a narrow window gives the timeline its width, and cuts no card'() {
    await visit('hang', 500, 800);
    assert.ok(await browser.ask(() => timeline.width) > 450);
    await browser.click('.finding summary');
    assert.ok(await browser.ask(() => document.body.scrollWidth <= document.body.clientWidth));
    assert.deepEqual(await browser.ask(() => [...document.querySelectorAll('#findings, #findings *')]
      .filter(each => each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight)
      .map(each => each.tagName)), []);
    await clickOn('#shares button', 'parked in take');
    const {y} = await selection();
    assert.ok(y > 0 && y < 800);
  },

  async 'labels keep their ends, and times gain digits'() {
    await visit('crowd');
    await search('lgamma');
    await browser.press('Enter');
    await browser.press('Escape');
    assert.ok((await drawnTexts()).some(text => /^….*block\/heavy$/.test(text)));
    await browser.press('+', 30);
    const ticks = (await drawnTexts()).filter(text => /^[\d.]+ m?s$/.test(text));
    assert.ok(ticks.length > 2 && new Set(ticks).size === ticks.length, ticks.join());
    assert.ok(ticks.some(text => /\.\d{4}/.test(text)), ticks.join());
  },

  async 'compute has its colour, and the mark ends where the path leaves'() {
    await visit('crowd');
    await browser.click('.step', 19);
    await clickOn('#shares button', 'heavy (Lgamma)');
    const {left, right, top} = await selection();
    const [compute, transfer] = await columnsWith(['compute', 'transfer'], [top, top + 20]);
    assert.ok(compute.length >= right - left - 4 && !transfer.length);
    // The path leaves the executor with a message, in the midst of a turn.
    const {leaves, goesOn} = await browser.ask(() => {
      const {lane} = timeline.selected, {end} = timeline.path.filter(leg => leg.lane === lane).pop();
      timeline.show({start: end, end});
      return {leaves: timeline.x(end), goesOn: lane.turns.some(turn => turn.start < end && turn.end > end)};
    });
    const [marked] = await columnsWith(['critical'], [top + 23, top + 24]);
    assert.ok(goesOn && Math.abs(marked.pop() - leaves) < 8);
  },

  async 'search counts its matches, goes both ways, and knows workers'() {
    await visit('crowd');
    await browser.click('.step', 0);
    await search('Lgamma ');
    assert.equal(await browser.text('#matches'), '24 found');
    await browser.press('Enter', 3);
    assert.equal(await browser.text('#matches'), '3 of 24');
    assert.ok((await columnsWith(['found']))[0].length > 0);
    await browser.press('Enter', 1, true);
    assert.equal(await browser.text('#matches'), '2 of 24');
    await browser.click('#previous-match');
    await browser.click('#previous-match');
    assert.equal(await browser.text('#matches'), '24 of 24');
    await search('worker:1 lgamma');
    assert.equal(await browser.text('#matches'), '24 found');
    await search('worker:0 lgamma');
    assert.equal(await browser.text('#matches'), '0 found');
  },

  async 'what led to a slice has times and workers, no repeats, and a way back'() {
    await visit('loop');
    await search('neg');
    await browser.press('Enter');
    await browser.press('Escape');
    const causes = await browser.texts('#causes button');
    assert.match(causes[0], /^resume × \d+?[\d.]+ [mµ]?s before, in executor CPU:0 on localhost:0$/);
    assert.equal(new Set(causes).size, causes.length);
    const before = await view();
    await clickOn('#causes button', 'start');
    assert.equal(await heading(), 'start');
    await browser.press('Backspace');
    assert.equal(await heading(), 'y');
    assert.deepEqual(await view(), before);
  },

  async 'names with markup stay text'() {
    await visit('markup');
    assert.match(await browser.text('#title'), /<img src=x>\.troupe-trace$/);
    assert.match(await browser.text('.finding summary'), /the NaN reaches <\/script$/);
    await search('</script');
    await browser.press('Enter');
    assert.equal(await heading(), '</script');
    assert.deepEqual(await browser.texts('img, b'), []);
  },
};

async function main() {
  browser = await Browser.start(`${folder}/profile`);
  for (const [name, check] of Object.entries(checks)) {
    await check().catch(error => {
      console.log(`${name}: ${error.stack}`);
      process.exitCode = 1;
    });
    if (screenshots) await browser.saveScreenshot(`${screenshots}/${name}.png`);
  }
  await browser.close();
}

main();
