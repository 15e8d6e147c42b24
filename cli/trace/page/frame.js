// One picture of the timeline. It costs by its pixels, not by the records: slices that touch become one band.
'use strict';

const FONT = '11px system-ui, sans-serif', LETTER_WIDTH = 6.3;
// More would hide the lanes, so they appear on zooming in.
const MOST_ARROWS = 300;
const THINNEST = 1.5, NARROWEST_LABELLED = 24;

class Frame {
  /** @param {Timeline} view */
  constructor(view) {
    this.view = view;
    this.right = GUTTER + view.width;
    this.pen = /** @type {CanvasRenderingContext2D} */ (view.canvas.getContext('2d', {alpha: false}));
    this.style = getComputedStyle(view.canvas);
    /** @type {Map<string, string>} */
    this.colours = new Map();
    this.fill = '';
  }

  draw() {
    const view = this.view, lanes = view.lanes.filter(lane => view.shows(lane)), ticks = this.ticks();
    this.clear();
    for (const tick of ticks) this.box('line', Math.round(view.x(tick)), 0, 1, view.height);
    for (const lane of lanes) {
      if (lane.opensProcess) this.box('panel', 0, view.y(lane) - HEADING, this.right, HEADING);
      this.drawSlices(lane.turns);
      this.drawSlices(lane.nodes);
    }
    this.drawStripes(view.critical, 'critical', ROW - 7, 3);
    this.drawStripes(view.matches, 'found', -1, 6);
    this.drawArrows(this.messagesInView(view.lanes.map(lane => lane.turns)), 'faint', 0.6);
    this.drawArrows(this.messagesInView(view.critical), 'critical', 1.3);
    this.drawArrows(view.chain.slice(0, 12).filter(record => !record.isNode), 'ink', 1.3);
    if (view.chain.length) this.outline(view.chain[0]);
    this.box('paper', 0, 0, GUTTER, view.height);
    for (const lane of lanes) this.drawName(lane);
    this.drawAxis(ticks);
  }

  clear() {
    const {canvas, height} = this.view;
    const across = Math.round(this.right * devicePixelRatio), down = Math.round(height * devicePixelRatio);
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, {width: across, height: down});
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.font = FONT;
    this.pen.textBaseline = 'middle';
    this.box('paper', 0, 0, this.right, height);
  }

  // ---- The pen ----

  /** @param {string} name a variable of page.css */
  colour(name) {
    const colour = this.colours.get(name) || this.style.getPropertyValue(`--${name}`);
    this.colours.set(name, colour);
    return colour;
  }

  /** @param {string} colour */
  use(colour) {
    if (colour !== this.fill) this.pen.fillStyle = this.colour(colour);
    this.fill = colour;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  box(colour, x, y, width, height) {
    this.use(colour);
    this.pen.fillRect(x, y, width, height);
  }

  /** @param {string} colour @param {string} text @param {number} x @param {number} y @param {number} room */
  label(colour, text, x, y, room) {
    const fits = Math.floor(room / LETTER_WIDTH);
    this.use(colour);
    if (fits > 2) this.pen.fillText(text.length > fits ? `${text.slice(0, fits - 1)}…` : text, x, y);
  }

  // ---- Slices ----

  /** @param {Slice} slice */
  leftOf(slice) { return Math.max(this.view.x(slice.start), GUTTER - 2); }
  /** @param {Slice} slice */
  rightOf(slice) { return Math.max(Math.min(this.view.x(slice.end), this.right + 2), this.leftOf(slice) + THINNEST); }
  /** @param {Slice} slice */
  topOf(slice) { return this.view.y(slice.lane) + (slice.isNode ? ROW - 1 : 2); }

  /**
   * Calls `paint` for each slice in view, or for the first of several thin ones that touch.
   * @param {Slice[]} row @param {(slice: Slice, left: number, width: number, alone: boolean) => void} paint
   */
  eachBand(row, paint) {
    const view = this.view, until = view.from + view.span;
    for (let at = firstFrom(row, view.from); at < row.length && row[at].start <= until;) {
      const first = row[at], left = this.leftOf(first), next = at + 1;
      const isThin = view.x(first.end) - left <= THINNEST;
      let right = this.rightOf(first);
      for (;;) {
        at = firstFrom(row, view.timeAt(right), at + 1);
        if (!isThin || at === row.length || right > this.right) break;
        const start = this.leftOf(row[at]), end = this.rightOf(row[at]);
        if (start > right + 1 || end - start > 2 * THINNEST) break;
        right = end + 1;
      }
      paint(first, left, right - left, at === next);
    }
  }

  /** @param {Slice[]} row */
  drawSlices(row) {
    this.eachBand(row, (slice, left, width, alone) => {
      const {colour, title} = slice.topic, top = this.topOf(slice);
      // A band is not one long slice.
      this.pen.globalAlpha = alone || width < 3 * THINNEST ? 1 : 0.55;
      this.box(colour, left, top, Math.max(width - 0.5, THINNEST), ROW - 4);
      if (alone && width > NARROWEST_LABELLED)
        this.label(colour === 'turn' ? 'ink' : 'on-colour', title, left + 4, top + ROW / 2 - 2.5, width - 6);
    });
    this.pen.globalAlpha = 1;
  }

  /** @param {Slice[][]} rows @param {string} colour @param {number} down @param {number} height */
  drawStripes(rows, colour, down, height) {
    for (const row of rows.filter(([first]) => this.view.shows(first.lane)))
      this.eachBand(row, (slice, left, width) => this.box(colour, left, this.topOf(slice) + down, width, height));
  }

  /** @param {Slice} slice */
  outline(slice) {
    if (slice.lane.hidden || slice.end < this.view.from) return;
    const left = this.leftOf(slice);
    this.pen.strokeStyle = this.colour('ink');
    this.pen.lineWidth = 1.5;
    this.pen.strokeRect(left - 1, this.topOf(slice) - 1, this.rightOf(slice) - left + 2, ROW - 2);
  }

  // ---- Arrows ----

  /**
   * None if there are too many.
   * @param {Slice[][]} rows
   */
  messagesInView(rows) {
    const {from, span} = this.view, messages = [];
    for (const row of rows.filter(each => each.length && !each[0].isNode)) {
      // One more of each row may be on its way.
      const first = firstFrom(row, from), end = firstFrom(row, from + span, first) + 1;
      if (messages.length + end - first > MOST_ARROWS) return [];
      messages.push(...row.slice(first, end));
    }
    return messages;
  }

  /** @param {Slice[]} messages @param {string} colour @param {number} weight */
  drawArrows(messages, colour, weight) {
    this.pen.strokeStyle = this.colour(colour);
    this.pen.lineWidth = weight;
    for (const {parent, from, lane, sent, start} of messages) {
      if (parent && parent.lane.process !== from.process) this.arrow(parent.start, parent.lane, sent, from);
      if (from !== lane) this.arrow(sent, from, start, lane);
    }
  }

  /** @param {number} sent @param {Lane} from @param {number} came @param {Lane} to */
  arrow(sent, from, came, to) {
    const {pen, view} = this;
    const x0 = view.x(sent), y0 = view.y(from) + ROW / 2, x1 = view.x(came), y1 = view.y(to) + ROW / 2;
    if (from.hidden || to.hidden || x1 < GUTTER || x0 > this.right) return;
    const angle = Math.atan2(y1 - y0, x1 - x0);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    for (const side of [-0.45, 0.45]) {
      pen.moveTo(x1 - 6 * Math.cos(angle + side), y1 - 6 * Math.sin(angle + side));
      pen.lineTo(x1, y1);
    }
    pen.stroke();
  }

  // ---- The margins ----

  /** @param {Lane} lane */
  drawName(lane) {
    const y = this.view.y(lane), process = this.view.trace.processes[lane.process];
    this.label('ink', lane.name, 24, y + ROW / 2, GUTTER - 24);
    if (lane.nodes.length) this.label('faint', 'nodes', 34, y + 1.5 * ROW - 3, GUTTER);
    if (!lane.opensProcess) return;
    this.box('panel', 0, y - HEADING, GUTTER, HEADING);
    this.pen.font = `bold ${FONT}`;
    this.label('ink', `${process.task}  ·  pid ${process.pid}`, 16, y - HEADING / 2, this.right);
    this.pen.font = FONT;
  }

  ticks() {
    const {from, span, width} = this.view, ticks = [];
    const rough = span * 110 / width, power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * ([1, 2, 5].find(times => times * power >= rough) || 10);
    for (let count = Math.max(Math.ceil(from / gap), 0); count * gap < from + span; count++) ticks.push(count * gap);
    return ticks;
  }

  /**
   * The first tick tells its time, and the others how much later they are.
   * @param {number[]} ticks
   */
  drawAxis(ticks) {
    this.box('paper', 0, 0, this.right, AXIS);
    this.box('line', 0, AXIS - 1, this.right, 1);
    // The heading of the topmost process may have scrolled away.
    const lane = this.view.laneAt(AXIS + HEADING / 2);
    if (lane) this.label('faint', this.view.trace.processes[lane.process].task, 16, AXIS / 2, GUTTER - 16);
    for (const tick of ticks) {
      const text = tick === ticks[0] || !ticks[0] ? formatTime(tick) : `+${formatTime(tick - ticks[0])}`;
      const x = this.view.x(tick);
      if (x + text.length * LETTER_WIDTH < this.right) this.label('faint', text, x, AXIS / 2, 100);
    }
  }
}
