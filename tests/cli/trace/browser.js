// Drives Chromium over its DevTools pipe. Clicks and keys go in as a person's do.
'use strict';

const {spawn} = require('node:child_process');
const {once} = require('node:events');
const {writeFileSync} = require('node:fs');

const FLAGS = [
  '--headless', '--remote-debugging-pipe', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--disable-dev-shm-usage',
  '--host-resolver-rules=MAP * ~NOTFOUND', ...process.geteuid() ? [] : ['--no-sandbox'],
];
const KEY_CODES = {Backspace: 8, Enter: 13, Escape: 27, Home: 36, ArrowLeft: 37, ArrowRight: 39, ArrowDown: 40};
const SHIFT = 8;

// Keeps the texts of the timeline's latest frame, which begins by setting the transform.
function spyOnTexts() {
  const {fillText, setTransform} = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    setTransform(...values) {
      if (this.canvas.id === 'timeline') window.drawnTexts = [];
      setTransform.apply(this, values);
    },
    fillText(text, ...place) {
      if (this.canvas.id === 'timeline') window.drawnTexts.push(text);
      fillText.call(this, text, ...place);
    },
  });
}

class Browser {
  static async start(profile) {
    const self = new Browser(profile);
    const {targetId} = await self.send('Target.createTarget', {url: 'about:blank'});
    self.sessionId = (await self.send('Target.attachToTarget', {targetId, flatten: true})).sessionId;
    await self.send('Page.enable');
    await self.send('Runtime.enable');
    await self.send('Page.addScriptToEvaluateOnNewDocument', {source: `(${spyOnTexts})()`});
    return self;
  }

  constructor(profile) {
    this.child = spawn('chromium', [...FLAGS, `--user-data-dir=${profile}`],
      {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
    this.child.setMaxListeners(0);
    this.count = 0;
    this.errors = [];
    let unread = '';
    this.child.stdio[4].setEncoding('utf8').on('data', chunk => {
      const messages = (unread + chunk).split('\0');
      unread = messages.pop();
      for (const message of messages.map(JSON.parse)) {
        if (message.method === 'Runtime.exceptionThrown')
          this.errors.push(message.params.exceptionDetails.exception.description);
        this.child.emit(message.method || `answer ${message.id}`, message);
      }
    });
    this.child.on('exit', code => this.isClosing || this.child.emit('error', new Error(`Chromium ended with ${code}`)));
  }

  async send(method, params = {}) {
    const id = ++this.count;
    this.child.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.sessionId})}\0`);
    const [{result, error}] = await once(this.child, `answer ${id}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  async close() {
    this.isClosing = true;
    this.child.stdio[3].end();
    await once(this.child, 'exit');
  }

  // Runs a function in the page, once all that is due has been drawn.
  async ask(question, ...values) {
    const drawn = 'new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))';
    const expression = `${drawn}.then(() => (${question})(...${JSON.stringify(values)}))`;
    const {result, exceptionDetails} =
      await this.send('Runtime.evaluate', {expression, awaitPromise: true, returnByValue: true});
    if (exceptionDetails || this.errors.length) throw new Error(this.errors.pop() || result.description);
    return result.value;
  }

  async open(path, width = 1400, height = 900) {
    await this.send('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor: 1, mobile: false});
    const loaded = once(this.child, 'Page.loadEventFired');
    await this.send('Page.navigate', {url: `file://${path}`});
    await loaded;
    await this.ask(() => true);
  }

  texts(selector) {
    return this.ask(all => [...document.querySelectorAll(all)].map(each => each.textContent), selector);
  }

  async text(selector) { return (await this.texts(selector))[0]; }

  // It scrolls there first, as a person would.
  box(selector, index = 0) {
    return this.ask((all, at) => {
      const found = document.querySelectorAll(all)[at];
      found.scrollIntoView({block: 'nearest'});
      return found.getBoundingClientRect().toJSON();
    }, selector, index);
  }

  mouse(type, {x, y}, more = {}) {
    return this.send('Input.dispatchMouseEvent', {type, x, y, button: 'left', clickCount: 1, ...more});
  }

  async drag(from, to) {
    await this.mouse('mousePressed', from, {buttons: 1});
    if (to !== from) await this.mouse('mouseMoved', to, {buttons: 1});
    await this.mouse('mouseReleased', to);
  }

  clickAt(point) { return this.drag(point, point); }

  async click(selector, index = 0) {
    const {x, y, width, height} = await this.box(selector, index);
    await this.clickAt({x: x + width / 2, y: y + height / 2});
  }

  wheel(point, deltaY) { return this.mouse('mouseWheel', point, {button: 'none', deltaX: 0, deltaY}); }

  async press(key, times = 1, shift = false) {
    const event = {key, windowsVirtualKeyCode: KEY_CODES[key], modifiers: shift ? SHIFT : 0};
    const sent = [];
    for (let count = 0; count < times; count++) {
      sent.push(this.send('Input.dispatchKeyEvent', {...event, type: 'keyDown', text: key.length === 1 ? key : ''}));
      sent.push(this.send('Input.dispatchKeyEvent', {...event, type: 'keyUp'}));
    }
    await Promise.all(sent);
  }

  async type(words) {
    for (const letter of words) await this.press(letter);
  }

  async saveScreenshot(path) {
    await this.ask(() => true);
    writeFileSync(path, Buffer.from((await this.send('Page.captureScreenshot')).data, 'base64'));
  }
}

module.exports = {Browser};
